// Package statement splits users' SQL into statements and finds its named parameters, so that values are bound and never spliced in. It also
// lists the objects that SQL names: see NamesIn for PostgreSQL, and OutlineOf for MySQL. It reads only text, and asks no server.
package statement

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Statement is SQL with its server's marks, $1 or ?, where it had :name or a placeholder.
type Statement struct {
	SQL string
	// Names has the name of each mark. A name that is used twice is bound twice, so that each use gets its own type.
	Names []string
	// Line is the line of the script on which the statement starts.
	Line int

	// The other fields are set only for MySQL, whose responses do not give these facts.

	// Verb is the statement's first word, or the first word after its WITH clause.
	Verb string
	// Returns is set if the statement may return rows.
	Returns bool
	// Commits is set if the statement may commit its transaction, as DDL does.
	Commits bool
	// Into is set if the statement has the word INTO, as a SELECT that writes a file does.
	Into bool
	// Marks has an entry for each ?.
	Marks []Mark
}

// Mark is the place of a value.
type Mark struct {
	// Offset is the mark's byte offset in Statement.SQL.
	Offset int
	// Timed is set if the SQL converts the value to a time, as timestamp(?) does.
	Timed bool
}

var errNoStatement = errors.New("it holds no statement")

// Parse reads one statement, whose parameters are :name and placeholders. In Names, a placeholder appears whole, with its ${ and }.
func (dialect Dialect) Parse(sql string) (Statement, error) {
	d, ended := &draft{named: true}, false
	for sql != "" {
		token, err := dialect.next(d, sql)
		switch {
		case err != nil:
		case dialect.blank(token):
			d.out.WriteString(token)
		case token == ";":
			ended = true
		case ended:
			err = errors.New("it holds more than one statement: " + dialect.joinAdvice + ", or use a step for each")
		default:
			err = dialect.take(d, token)
		}
		if err != nil {
			return Statement{}, err
		}
		sql = sql[len(token):]
	}
	if len(d.words) == 0 {
		return Statement{}, errNoStatement
	}
	return dialect.finish(d), dialect.checkSingle(d)
}

func (dialect Dialect) finish(d *draft) Statement {
	d.SQL = d.out.String()
	dialect.describe(d)
	return d.Statement
}

func isSpace(token string) bool { return strings.TrimSpace(token) == "" }

// Limits on a script.
const (
	maxScriptBytes = 1 << 20
	maxStatements  = 10_000
)

// These match a statement's words.
var (
	opensTransaction    = regexp.MustCompile(`^(begin( work| transaction)?|start transaction)$`)
	commits             = regexp.MustCompile(`^(commit|end)( work| transaction)?$`)
	controlsTransaction = regexp.MustCompile(`^(begin|start|commit|end|abort|xa|prepare transaction|` +
		`rollback( work| transaction)?($| and| prepared| release| no))\b`)
)

var errTransactionControl = errors.New("it all runs in one transaction, which Sluice begins and commits")

// Script splits SQL into statements that will run in one transaction. Their Names are the names of placeholders.
func (dialect Dialect) Script(sql string) ([]Statement, error) {
	if sql = strings.TrimPrefix(sql, "\ufeff"); len(sql) > maxScriptBytes { // as pasted from a saved file
		return nil, errors.New("it is over the limit of 1 MiB")
	}
	drafts, err := dialect.split(sql)
	if err == nil {
		err = dialect.checkScript(drafts)
	}
	switch drafts = withoutBeginCommit(drafts); {
	case err != nil:
		return nil, err
	case len(drafts) == 0:
		return nil, errNoStatement
	case len(drafts) > maxStatements:
		return nil, fmt.Errorf("it is over the limit of %d statements", maxStatements)
	}
	statements := make([]Statement, len(drafts))
	for i, d := range drafts {
		statements[i] = dialect.finish(d)
	}
	return statements, nil
}

func (dialect Dialect) split(sql string) (drafts []*draft, err error) {
	for d, line := (&draft{}), 1; ; {
		text, ends, err := dialect.boundary(d, sql)
		switch {
		case err != nil:
		case ends || text == "":
			if len(d.words) > 0 {
				drafts = append(drafts, d)
			}
			if d = (&draft{delimiter: d.delimiter}); text == "" {
				return drafts, nil
			}
		case !dialect.blank(text):
			if d.Line == 0 {
				d.Line = line
			}
			err = dialect.take(d, text)
		case d.Line > 0:
			d.out.WriteString(text)
		}
		if err != nil {
			return nil, atLine(line, err)
		}
		sql, line = sql[len(text):], line+strings.Count(text, "\n")
	}
}

// withoutBeginCommit drops a BEGIN at the start and a COMMIT at the end, which a script that was written for a client may have.
func withoutBeginCommit(drafts []*draft) []*draft {
	if len(drafts) > 0 && opensTransaction.MatchString(drafts[0].joinedWords()) {
		drafts = drafts[1:]
	}
	if last := len(drafts) - 1; last >= 0 && commits.MatchString(drafts[last].joinedWords()) {
		drafts = drafts[:last]
	}
	return drafts
}

func atLine(line int, err error) error { return fmt.Errorf("line %d of the SQL: %w", line, err) }
