package mysql

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/platform/connect"
)

type tokenKind uint8

const (
	// word is a keyword, a number or a name without quotes.
	word tokenKind = iota + 1
	quotedName
	// literal is a string. Its text is not kept, since it may be a user's data or a password.
	literal
	symbol
)

type token struct {
	text string
	kind tokenKind
	// spaced says that a space or a comment came before it.
	spaced bool
}

// dialect has the settings that decide where a statement's tokens begin and end.
type dialect struct {
	maria bool
	// ansiQuotes and brackets say that "x" and [x] are names.
	ansiQuotes, brackets bool
	noBackslashEscapes   bool
	// charset is the client's. It may be empty for a statement that is all ASCII.
	charset string
}

// executable matches the opening of a comment whose content the server has run. The version need not be compared: where a
// server skips such a comment because of its version, it overwrites the ! before it logs the statement.
var executable = regexp.MustCompile(`^/\*M?!(\d{5,6})?`)

// tokenize splits a statement as the server did. If it meets something that the server would have refused, the dialect is not
// the one that the server used. It then returns the tokens so far, and false.
func (d dialect) tokenize(text string) (all tokens, complete bool) {
	spaced, inExecutable := false, false
	for text != "" {
		var t token
		length := 1
		switch c := text[0]; {
		case c <= ' ':
		case c == '#', strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' ' || text[2] == 0x7f):
			line, _, _ := strings.Cut(text, "\n")
			length = len(line)
		case strings.HasPrefix(text, "/*!"), d.maria && strings.HasPrefix(text, "/*M!"):
			length, inExecutable = len(executable.FindString(text)), true
		case strings.HasPrefix(text, "/*"):
			comment, _, closed := strings.Cut(text[2:], "*/")
			if !closed {
				return all, false
			}
			length = len(comment) + len("/**/")
		case inExecutable && strings.HasPrefix(text, "*/"):
			length, inExecutable = 2, false
		case c == '\'', c == '"', c == '`', c == '[' && d.brackets:
			if t, length = d.quoted(text); length == 0 {
				return all, false
			}
		case inWord(c):
			for length = 0; length < len(text) && inWord(text[length]); {
				length += d.width(text[length:])
			}
			t = token{kind: word, text: text[:length]}
		default:
			t = token{kind: symbol, text: text[:1]}
		}
		if t.kind != 0 && (t.kind != symbol || t.text != ";") {
			t.spaced = spaced
			all = append(all, t)
		}
		text, spaced = text[length:], t.kind == 0
	}
	return all, !inExecutable
}

func inWord(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '$' || c >= utf8.RuneSelf
}

// quoted reads the string or the name at the start of text. The length is 0 if the closing quote is missing.
func (d dialect) quoted(text string) (t token, length int) {
	closing := text[0]
	if closing == '[' {
		closing = ']'
	}
	isLiteral := closing == '\'' || closing == '"' && !d.ansiQuotes
	var name strings.Builder
	for i := 1; i < len(text); {
		character := text[i : i+d.width(text[i:])]
		i += len(character)
		switch {
		case character[0] == '\\' && isLiteral && !d.noBackslashEscapes:
			i++
		case character[0] != closing:
		case i < len(text) && text[i] == closing:
			i++
		case isLiteral:
			return token{kind: literal}, i
		default:
			return token{kind: quotedName, text: name.String()}, i
		}
		if !isLiteral {
			name.WriteString(character)
		}
	}
	return token{}, 0
}

// width is 2 at a character whose second byte could be mistaken for a backslash or a backtick, and otherwise 1.
func (d dialect) width(text string) int {
	var leads bool
	switch c := text[0]; d.charset {
	case "gbk", "gb18030":
		leads = c >= 0x81 && c <= 0xfe
	case "big5":
		leads = c >= 0xa1 && c <= 0xf9
	case "sjis", "cp932":
		leads = c >= 0x81 && c <= 0x9f || c >= 0xe0 && c <= 0xfc
	}
	if leads && len(text) > 1 && text[1] >= 0x40 {
		return 2
	}
	return 1
}

// tokens are what is left to read of a statement, or of a part of one.
type tokens []token

// is reports whether a token is one of some keywords or symbols. A quoted name is never a keyword.
func (t token) is(keywords ...string) bool {
	return (t.kind == word || t.kind == symbol) && slices.ContainsFunc(keywords, func(keyword string) bool {
		return len(keyword) == len(t.text) && strings.EqualFold(keyword, t.text) // by the length, no ſ passes for an s
	})
}

// startsWith reports whether one of some phrases comes next. A phrase is keywords with spaces between them.
func (ts tokens) startsWith(phrases ...string) bool { return ts.take(phrases...) }

// take consumes the first of the phrases that comes next, and reports whether there was one.
func (ts *tokens) take(phrases ...string) bool {
	for _, phrase := range phrases {
		keywords := strings.Fields(phrase)
		if len(*ts) >= len(keywords) && slices.EqualFunc((*ts)[:len(keywords)], keywords, func(t token, keyword string) bool { return t.is(keyword) }) {
			*ts = (*ts)[len(keywords):]
			return true
		}
	}
	return false
}

// skip consumes one token of any kind.
func (ts *tokens) skip() { *ts = (*ts)[min(1, len(*ts)):] }

// name consumes a name. It returns "" if something else comes next.
func (ts *tokens) name() string {
	if len(*ts) == 0 || (*ts)[0].kind != word && (*ts)[0].kind != quotedName {
		return ""
	}
	name := (*ts)[0].text
	ts.skip()
	return name
}

// contains reports whether one of the phrases comes anywhere.
func (ts tokens) contains(phrases ...string) bool {
	for i := range ts {
		if ts[i:].startsWith(phrases...) {
			return true
		}
	}
	return false
}

// cut splits before the first of some phrases that is outside all parentheses. Without one, from is empty.
func (ts tokens) cut(phrases ...string) (before, from tokens) {
	depth := 0
	for i, t := range ts {
		switch {
		case depth == 0 && ts[i:].startsWith(phrases...):
			return ts[:i], ts[i:]
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
	}
	return ts, nil
}

// list splits at the commas that are outside all parentheses.
func (ts tokens) list() (items []tokens) {
	for len(ts) > 0 {
		var item tokens
		item, ts = ts.cut(",")
		items = append(items, item)
		ts.skip()
	}
	return items
}

// spell writes the tokens in the default dialect, without comments, and with a stand-in for each string.
func (ts tokens) spell(standIn string) string {
	var text strings.Builder
	for i, t := range ts {
		if t.spaced && i > 0 {
			text.WriteByte(' ')
		}
		switch t.kind {
		case literal:
			text.WriteString(standIn)
		case quotedName:
			text.WriteString(connect.Backticks(t.text))
		default:
			text.WriteString(t.text)
		}
	}
	return text.String()
}
