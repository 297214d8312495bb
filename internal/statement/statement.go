// Package statement finds the named parameters in users' SQL, so that values are bound and never spliced in.
package statement

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/placeholder"
)

// Statement is SQL for PostgreSQL with $1, $2, ... where it had :name or a placeholder.
type Statement struct {
	SQL string
	// Names has the name of each. One that is used twice is bound twice, so that each place gets its own type.
	Names []string
	// Line is where it starts in a script.
	Line int
}

var errNoStatement = errors.New("it holds no statement")

var literalType = regexp.MustCompile(`(?i)^(date|time|timestamp|timestamptz|interval)$`)

// token matches what may hide a colon or a semicolon, and else a parameter, a semicolon or any one character. A colon
// right after a word is that of an array's slice.
var token = regexp.MustCompile(`^(?s:` + strings.Join([]string{
	`[eE]'(?:[^'\\]|\\.|'')*'`, `[eE]'`, `'[^']*'`, `"[^"]*"`, `--[^\r\n]*`, `/\*`, placeholder.Pattern, `\$\{[^}]{0,100}\}`,
	`\$(?:[\pL_][\pL\pN_]*)?\$`, `\$\d+`,
	`::`, `[\pL\pN_][\pL\pN_$]*(?::[\pL_][\pL\pN_$]*)?`, `:[\pL_][\pL\pN_]*(?:\.[\pL\pN_]+)*`, `.`,
}, "|") + `)`)

// Parse reads one statement. A placeholder is its own name there, in full.
func Parse(sql string) (Statement, error) {
	var (
		s            Statement
		out          strings.Builder
		begun, ended bool
		previous     string
	)
	for sql != "" {
		text, err := next(sql)
		if err != nil {
			return Statement{}, err
		}
		sql = sql[len(text):]
		found, err := placeholderIn(text, previous)
		if !blank(text) {
			previous = text
		}
		switch {
		case blank(text):
		case err != nil:
			return Statement{}, err
		case text == ";":
			ended, text = true, ""
		case ended:
			return Statement{}, errors.New("it holds more than one statement: join them with WITH, or use a step for each")
		case found != "":
			text = s.bind(found)
		case numbered(text):
			return Statement{}, errors.New("parameters have names here: write :key, not " + text)
		case len(text) > 1 && text[0] == ':' && text[1] != ':':
			text = s.bind(text[1:])
		default:
			begun = true
		}
		out.WriteString(text)
	}
	if !begun {
		return Statement{}, errNoStatement
	}
	s.SQL = out.String()
	return s, nil
}

func (s *Statement) bind(name string) string {
	s.Names = append(s.Names, name)
	return "$" + strconv.Itoa(len(s.Names))
}

func blank(text string) bool {
	return strings.TrimSpace(text) == "" || strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*")
}

func numbered(text string) bool {
	return len(text) > 1 && text[0] == '$' && text[1] >= '0' && text[1] <= '9'
}

// placeholderIn returns the placeholder that a token is, in quotes or not. None can be bound inside a longer text, or
// where the previous token makes it a typed literal.
func placeholderIn(text, previous string) (string, error) {
	if !strings.Contains(text, "${") {
		return "", nil
	}
	switch bare := strings.TrimSuffix(strings.TrimPrefix(text, "'"), "'"); {
	case placeholder.Whole(bare) && literalType.MatchString(previous):
		return "", fmt.Errorf("a parameter is bound as a value, so its type comes after it: write %s::%s", bare, strings.ToLower(previous))
	case placeholder.Whole(bare):
		return bare, nil
	case placeholder.In(text):
		return "", errors.New("a parameter is bound as a value, so it cannot be part of a quoted text, a name or a DO block: " +
			"join texts with ||, as in '%' || ${param:NAME} || '%'")
	case strings.HasPrefix(text, "${"):
		return "", placeholder.ErrMisspelt
	default:
		return "", placeholder.Check(text)
	}
}

func next(sql string) (string, error) {
	text := token.FindString(sql)
	switch {
	case text == "'" || text == `"` || strings.EqualFold(text, "e'"):
		return "", errors.New("a " + text + " is never closed")
	case text == "/*":
		return comment(sql)
	case len(text) > 1 && text[0] == '$' && text[len(text)-1] == '$':
		end := strings.Index(sql[len(text):], text)
		if end < 0 {
			return "", errors.New("a " + text + " is never closed")
		}
		return sql[:end+2*len(text)], nil
	}
	return text, nil
}

// comment returns the comment that sql starts with. In PostgreSQL they nest.
func comment(sql string) (string, error) {
	for at, depth := 0, 0; at+1 < len(sql); at++ {
		switch sql[at : at+2] {
		case "/*":
			at, depth = at+1, depth+1
		case "*/":
			if at, depth = at+1, depth-1; depth == 0 {
				return sql[:at+1], nil
			}
		}
	}
	return "", errors.New("a /* is never closed")
}
