// Package statement splits users' SQL into statements and finds its named parameters, so that values are bound and never spliced in. It also
// lists the objects that SQL names: see NamesIn for PostgreSQL, and OutlineOf for MySQL. It reads only text, and asks no server.
package statement

import (
	"errors"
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
