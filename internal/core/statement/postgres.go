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

// postgresToken matches one token. A colon right after a word belongs to an array slice, and starts no parameter.
var postgresToken = tokenPattern(`[eE]'(?:[^'\\]|\\.|'')*'`, `[eE]'`, `'[^']*'`, `"[^"]*"`, `--[^\r\n]*`, `/\*`,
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
	return isSpace(token) || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

func (p postgres) boundary(d *draft, sql string) (text string, ends bool, err error) {
	text, err = p.next(d, sql)
	return text, text == ";" && d.depth == 0, err
}

// take adds a token to a statement. It tracks the depth of brackets, and of the blocks in a routine's body.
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
			return d.positionalError(token)
		}
	}
	found, err := placeholderIn(token, "'", "a quoted text, a name or a DO block: join texts with ||, as in '%' || ${param:NAME} || '%'")
	if err != nil {
		return err
	}
	if found != "" && literalType.MatchString(d.previous()) {
		return fmt.Errorf("a parameter is bound as a value, so its type comes after it: write %s::%s", found, d.previous())
	}
	return d.writeOrBind(p, token, found)
}

func (postgres) mark(d *draft) error {
	d.write("$" + strconv.Itoa(len(d.Names)))
	return nil
}

func (postgres) checkSingle(*draft) error { return nil }

func (postgres) checkScript(drafts []*draft) error {
	for _, d := range withoutBeginCommit(drafts) {
		switch words := d.joinedWords(); {
		case controlsTransaction.MatchString(words):
			return atLine(d.Line, errTransactionControl)
		case copiesWithClient.MatchString(words):
			return atLine(d.Line, errors.New("there is no STDIN or STDOUT here to copy with"))
		}
	}
	return nil
}

func (postgres) describe(*draft) {}

var (
	// dataVerbs start the statements that read and write rows.
	dataVerbs = strings.Fields("select with values table insert update delete merge truncate")
	// changesSession matches PostgreSQL's own functions and views that change a session, or that run SQL which is given as a value.
	changesSession = regexp.MustCompile(`^(set_config|setseed|pg_settings|ts_stat|ts_rewrite|\w+_to_xml\w*)$`)
)

// Stateless reports whether the text of a statement for PostgreSQL is sure to leave nothing in its session that DISCARD ALL would
// miss, such as the seed of random() or the name of a custom setting. It says nothing of the routines that the statement reaches.
func (s Statement) Stateless() bool {
	terms := termsOf(s.SQL)
	if len(terms) < 2 || slices.ContainsFunc(terms, func(t term) bool { return t.name && changesSession.MatchString(t.text) }) {
		return false
	}
	return slices.Contains(dataVerbs, terms[0].word) || (terms[0].word == "create" || terms[0].word == "drop") && terms[1].word == "table"
}

// RunsRoutines reports whether a statement for PostgreSQL is of a kind that runs a block or may call routines. Such a statement
// can run inside a savepoint, which SET TRANSACTION and the script's own savepoints cannot.
func (s Statement) RunsRoutines() bool {
	terms := termsOf(s.SQL)
	return len(terms) > 0 && (slices.Contains(dataVerbs, terms[0].word) || terms[0].word == "do" || terms[0].word == "call")
}
