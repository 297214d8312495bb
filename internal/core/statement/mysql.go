package statement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// mysql is the grammar of MySQL. Like the server, it reads the text inside /*! */ as SQL. A draft's depth is 1 there.
type mysql struct{}

var (
	mysqlToken = tokenPattern(`'(?:[^'\\]|\\.|'')*'`, `"(?:[^"\\]|\\.|"")*"`, "`(?:[^`]|``)*`", `#[^\n]*`, `--(?:[\x00-\x09\x0b-\x20][^\n]*|\n|$)`,
		sandboxLine, `/\*M?!\d*`, `/\*.*?\*/`, `/\*`, `\\N`, `[\pL\pN_]+`)
	opensVersioned = regexp.MustCompile(`^/\*M?!\d*$`)
	delimiterLine  = regexp.MustCompile(`^(?i:delimiter)(?:[ \t]+(\S*)[^\n]*|\r?\n|$)`)
)

// sandboxLine starts MariaDB's dumps, and is meant for its client.
const sandboxLine = `/\*M?!999999\\-[^*]*\*/`

// These match a statement's words.
var (
	// A statement that is not known to stay inside its transaction counts as committing it. A CALL or an EXECUTE may commit.
	staysInTransaction = regexp.MustCompile(`^(\(|(select|insert|update|delete|replace|with|values|table|do|set|show|explain|describe|desc|` +
		`use|savepoint|release|rollback|prepare|deallocate|signal|(create|create or replace|drop) temporary table)\b)`)
	setThatCommits = regexp.MustCompile(`^set (password|default role|statement)\b`)
	// A rollback leaves a server's settings and files as they are, so these count as commits.
	outlastsRollback = regexp.MustCompile(`^set (.* , )?(@ @ )?(global|persist|persist_only)\b|\binto (outfile|dumpfile)\b`)
	setsAutocommit   = regexp.MustCompile("^set (.* , )?(@ @ )?((session|local) (\\. )?)?`?autocommit`? (: )?=")
	setsSession      = regexp.MustCompile(`^(set|use|lock)\b`)
	loadsFromClient  = regexp.MustCompile(`^(source\b|load (data|xml) (\w+ )?local\b)`)
)

var timeWords = []string{"date", "time", "timestamp", "datetime"}

func (mysql) next(d *draft, sql string) (string, error) {
	if d.depth > 0 && strings.HasPrefix(sql, "*/") {
		return "*/", nil
	}
	text := mysqlToken().FindString(sql)
	if text == "'" || text == `"` || text == "`" || text == "/*" {
		return "", unclosed(text)
	}
	return text, nil
}

func (mysql) blank(token string) bool {
	return isSpace(token) || token[0] == '#' || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") && !opensVersioned.MatchString(token)
}

// boundary honours DELIMITER lines, as the mysql client does.
func (m mysql) boundary(d *draft, sql string) (text string, ends bool, err error) {
	if d.Line == 0 {
		if line := delimiterLine.FindStringSubmatch(sql); line != nil {
			if d.delimiter = line[1]; d.delimiter == "" || strings.ContainsAny(d.delimiter, "\\'\"`") {
				return "", false, errors.New("DELIMITER takes a mark without quotes or backslashes, such as $$")
			}
			return line[0], true, nil
		}
	}
	if delimiter := cmp.Or(d.delimiter, ";"); d.depth == 0 && strings.HasPrefix(sql, delimiter) {
		return delimiter, true, nil
	}
	if sql == "" && d.depth > 0 {
		return "", false, unclosed("/*!")
	}
	text, err = m.next(d, sql)
	return text, false, err
}

func (m mysql) take(d *draft, token string) error {
	switch {
	case opensVersioned.MatchString(token):
		d.depth = 1
		d.out.WriteString(token)
		return nil
	case token == "*/":
		d.depth = 0
		d.out.WriteString(token)
		return nil
	case token == "?":
		return d.positionalError(token)
	case token == `\`:
		return errors.New(`commands that start with \ are the mysql client's own, and no SQL`)
	}
	found, err := placeholderIn(token, `'"`, "a quoted text or a name: join texts as in concat('%', ${param:NAME}, '%')")
	if err != nil {
		return err
	}
	if found != "" && slices.Contains(timeWords, d.previous()) {
		return fmt.Errorf("a parameter is bound as a value, so no type comes before it: write %s(%s)", d.previous(), found)
	}
	return d.writeOrBind(m, token, found)
}

func (mysql) mark(d *draft) error {
	if d.depth > 0 {
		return errors.New("a value cannot be bound inside /*! */, which a server may skip")
	}
	d.Marks = append(d.Marks, Mark{Offset: d.out.Len()})
	d.write("?")
	return nil
}

// checkSingle refuses a statement whose effect would stay in the session, because the connection is shared.
func (mysql) checkSingle(d *draft) error {
	switch words := d.joinedWords(); {
	case d.depth > 0:
		return unclosed("/*!")
	case controlsTransaction.MatchString(words) || setsSession.MatchString(words) && !setThatCommits.MatchString(words):
		return errors.New("it is committed by itself on a connection that others share, so it cannot steer a transaction or set up a session")
	case loadsFromClient.MatchString(words):
		return errNoClient
	}
	return nil
}

var errNoClient = errors.New("there are no client's files here to read")

func (mysql) checkScript(drafts []*draft) error {
	for _, d := range drafts {
		if d.words[0] == "end" {
			return atLine(d.Line, errors.New("the body that ends here was cut at its semicolons: put the line DELIMITER $$ before "+
				"its statement, and $$ after it, as for the mysql client"))
		}
	}
	for _, d := range withoutBeginCommit(drafts) {
		switch words := d.joinedWords(); {
		case controlsTransaction.MatchString(words) && !strings.HasPrefix(words, "begin not atomic") || setsAutocommit.MatchString(words):
			return atLine(d.Line, errTransactionControl)
		case loadsFromClient.MatchString(words):
			return atLine(d.Line, errNoClient)
		}
	}
	return nil
}

func (mysql) describe(d *draft) {
	d.Verb, d.Into = verb(d.words), slices.Contains(d.words, "into")
	words := d.joinedWords()
	d.Commits = !staysInTransaction.MatchString(words) || setThatCommits.MatchString(words) || outlastsRollback.MatchString(words)
	writes := slices.Contains([]string{"insert", "update", "delete", "replace", "load"}, d.Verb)
	d.Returns = !writes && d.Verb != "create" || writes && slices.Contains(d.words, "returning")
	marks := d.Marks
	for i, word := range d.words {
		if word == "?" {
			marks[0].Timed, marks = convertsToTime(d.words[:i], d.words[i+1:]), marks[1:]
		}
	}
}

// convertsToTime reports whether the mark between the two lists of words is in timestamp(?), cast(? as datetime) or the like.
func convertsToTime(before, after []string) bool {
	if len(before) < 2 || before[len(before)-1] != "(" {
		return false
	}
	function := before[len(before)-2]
	return slices.Contains(timeWords, function) || function == "cast" && len(after) > 1 && slices.Contains(timeWords, after[1])
}

func verb(words []string) string {
	if words[0] != "with" && words[0] != "(" {
		return words[0]
	}
	depth := 0
	for _, word := range words {
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case depth == 0 && (word == "select" || word == "update" || word == "delete"):
			return word
		}
	}
	return "select"
}
