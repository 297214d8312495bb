package statement

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// lexeme is a word, a dotted name, a quoted text or a mark of MySQL's SQL, with its place in the statement.
type lexeme struct {
	// word is the text in lower case. It is empty for a quoted or dotted name, which cannot be a keyword.
	word string
	// parts has the components of a possible name, in lower case and without quotes.
	parts []string
	// depth counts the enclosing parentheses. clause is the last of clauseWords inside the innermost pair.
	depth  int
	clause string
}

// bareName may hold a $, which in users' SQL would start a placeholder.
var bareName = regexp.MustCompile(`^[\pL\pN_$]+`)

var clauseWords = []string{"select", "from", "where", "by", "having", "set", "values", "on", "limit"}

// lexemes is one statement, as a list of lexemes.
type lexemes []lexeme

// is reports whether there is a lexeme at i, and it is one of the words.
func (l lexemes) is(i int, words ...string) bool {
	return i >= 0 && i < len(l) && slices.Contains(words, l[i].word)
}

func (l lexemes) has(words ...string) bool {
	return slices.ContainsFunc(l, func(x lexeme) bool { return slices.Contains(words, x.word) })
}

// endsAt reports whether i is past the last lexeme, or at one of the words.
func (l lexemes) endsAt(i int, words ...string) bool { return i >= len(l) || l.is(i, words...) }

// until returns the index of the first of the words after i within the same parentheses, or else the index where those close.
func (l lexemes) until(i int, words ...string) int {
	end := i + 1
	for end < len(l) && l[end].depth >= l[i].depth && (l[end].depth > l[i].depth || !l.is(end, words...)) {
		end++
	}
	return end
}

// items returns the index of each comma-separated item in the parentheses that start at open, and the index after they close.
func (l lexemes) items(open int) (starts []int, next int) {
	starts = []int{open + 1}
	for next = open + 1; next < len(l) && l[next].depth > l[open].depth; next++ {
		if l[next].word == "," && l[next].depth == l[open].depth+1 {
			starts = append(starts, next+1)
		}
	}
	return starts, next + 1
}

// lex splits SQL into statements of lexemes. It accepts any text, because a definition that is stored on a server cannot be refused.
func lex(sql string) []lexemes {
	statements, clauses := []lexemes{nil}, []string{""}
	for sql != "" {
		token := cmp.Or(bareName.FindString(sql), mysqlToken().FindString(sql))
		sql = sql[len(token):]
		if (mysql{}).blank(token) || opensVersioned.MatchString(token) {
			continue
		}
		if token == ";" {
			statements, clauses = append(statements, nil), []string{""}
			continue
		}
		l := statements[len(statements)-1]
		x := lexemeOf(token)
		if last := len(l) - 1; l.is(last, ".") && last > 0 && l[last-1].parts != nil && x.parts != nil {
			l[last-1].word, l[last-1].parts = "", append(l[last-1].parts, x.parts...)
			statements[len(statements)-1] = l[:last]
			continue
		}
		if x.word == ")" && len(clauses) > 1 {
			clauses = clauses[:len(clauses)-1]
		}
		if x.depth = len(clauses) - 1; slices.Contains(clauseWords, x.word) {
			clauses[x.depth] = x.word
		}
		if x.clause = clauses[x.depth]; x.word == "(" {
			clauses = append(clauses, "")
		}
		statements[len(statements)-1] = append(l, x)
	}
	return statements
}

// lexemeOf classifies a token. Text in double quotes counts as a name, which it is in a program that was stored under ANSI_QUOTES.
func lexemeOf(token string) lexeme {
	first, _ := utf8.DecodeRuneInString(token)
	switch {
	case first == '\'':
		return lexeme{word: "'"}
	case len(token) > 1 && (first == '`' || first == '"'):
		return lexeme{parts: []string{strings.ToLower(strings.ReplaceAll(token[1:len(token)-1], token[:1]+token[:1], token[:1]))}}
	case first == '_' || first == '$' || unicode.IsLetter(first) || unicode.IsNumber(first):
		return lexeme{word: strings.ToLower(token), parts: []string{strings.ToLower(token)}}
	default:
		return lexeme{word: token}
	}
}
