package statement

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type postgres struct{}

// A colon right after a word is that of an array's slice.
var postgresToken = tokens(`[eE]'(?:[^'\\]|\\.|'')*'`, `[eE]'`, `'[^']*'`, `"[^"]*"`, `--[^\r\n]*`, `/\*`,
	`\$(?:[\pL_][\pL\pN_]*)?\$`, `\$\d+`, `::`, `[\pL\pN_][\pL\pN_$]*(?::[\pL_][\pL\pN_$]*)?`)

var (
	literalType      = regexp.MustCompile(`^(date|time|timestamp|timestamptz|interval)$`)
	copiesWithClient = regexp.MustCompile(`^copy\b.* (from stdin|to stdout)\b`)
	definesRoutine   = regexp.MustCompile(`^create (or replace )?(function|procedure)\b`)
)

func (postgres) next(_ *draft, sql string) (string, error) {
	text := postgresToken().FindString(sql)
	switch {
	case text == "'" || text == `"` || strings.EqualFold(text, "e'"):
		return "", unclosed(text)
	case text == "/*":
		return nestedComment(sql)
	case len(text) > 1 && text[0] == '$' && text[len(text)-1] == '$':
		end := strings.Index(sql[len(text):], text)
		if end < 0 {
			return "", unclosed(text)
		}
		return sql[:end+2*len(text)], nil
	}
	return text, nil
}

func nestedComment(sql string) (string, error) {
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
	return "", unclosed("/*")
}

func (postgres) blank(token string) bool {
	return space(token) || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

func (p postgres) boundary(d *draft, sql string) (text string, ends bool, err error) {
	text, err = p.next(d, sql)
	return text, text == ";" && d.depth == 0, err
}

// take counts brackets, and the blocks in a routine's body.
func (p postgres) take(d *draft, token string) error {
	inRoutine := func() bool { return definesRoutine.MatchString(strings.Join(d.words[:min(len(d.words), 4)], " ")) }
	switch word := strings.ToLower(token); {
	case word == "(" || word == "atomic" && inRoutine() && d.previous() == "begin" || word == "case" && inRoutine():
		d.depth++
	case (word == ")" || word == "end" && inRoutine()) && d.depth > 0:
		d.depth--
	case word == `\`:
		return errors.New(`commands that start with \ are psql's own, and no SQL`)
	case len(word) > 1 && word[0] == '$' && word[1] >= '0' && word[1] <= '9':
		if d.named || !inRoutine() && !slices.Contains(d.words[:min(1, len(d.words))], "prepare") {
			return d.unnamed(token)
		}
	}
	found, err := placeholderIn(token, "'", "a quoted text, a name or a DO block: join texts with ||, as in '%' || ${param:NAME} || '%'")
	if err != nil {
		return err
	}
	if found != "" && literalType.MatchString(d.previous()) {
		return fmt.Errorf("a parameter is bound as a value, so its type comes after it: write %s::%s", found, d.previous())
	}
	return d.value(p, token, found)
}

func (postgres) mark(d *draft) error {
	d.write("$" + strconv.Itoa(len(d.Names)))
	return nil
}

func (postgres) alone(*draft) error { return nil }

func (postgres) inScript(drafts []*draft) error {
	for _, d := range unwrapped(drafts) {
		switch words := d.spelled(); {
		case steersTransaction.MatchString(words):
			return at(d.Line, errSteers)
		case copiesWithClient.MatchString(words):
			return at(d.Line, errors.New("there is no STDIN or STDOUT here to copy with"))
		}
	}
	return nil
}

func (postgres) describe(*draft) {}
