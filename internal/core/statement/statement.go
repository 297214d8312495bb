// Package statement finds the named parameters in users' SQL, so that values are bound and never spliced in.
package statement

import (
	"errors"
	"strings"
)

// Statement is SQL with its server's marks, $1 or ?, where it had :name or a placeholder.
type Statement struct {
	SQL string
	// Names has the name of each. One that is used twice is bound twice, so that each place gets its own type.
	Names []string
	// Line is where it starts in a script.
	Line int

	// The rest is set only for MySQL, whose answers do not say it.

	// Verb is its first word, or the one that its WITH leads up to.
	Verb string
	// Returns is set where it may give rows.
	Returns bool
	// Commits is set where it may commit the transaction that it is in, as DDL does.
	Commits bool
	// Into is set where it has that word, as a SELECT that writes a file does.
	Into bool
	// Marks has each ?.
	Marks []Mark
}

// Mark is the place of a value.
type Mark struct {
	// Offset is that in SQL.
	Offset int
	// Timed is set where the SQL makes a time of the value, as timestamp(?) does.
	Timed bool
}

var errNoStatement = errors.New("it holds no statement")

// Parse reads one statement, whose values are :name and placeholders. A placeholder is its own name there, in full.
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
			err = errors.New("it holds more than one statement: " + dialect.joining + ", or use a step for each")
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
	return dialect.finish(d), dialect.alone(d)
}

func (dialect Dialect) finish(d *draft) Statement {
	d.SQL = d.out.String()
	dialect.describe(d)
	return d.Statement
}

func space(token string) bool { return strings.TrimSpace(token) == "" }
