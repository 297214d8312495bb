package statement

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/placeholder"
)

// Limits on a script.
const (
	MaxScriptBytes = 1 << 20
	MaxStatements  = 10_000
)

// These match a statement's words, in lower case.
var (
	opensTransaction  = regexp.MustCompile(`^(begin( work| transaction)?|start transaction)$`)
	commits           = regexp.MustCompile(`^(commit|end)( work| transaction)?$`)
	steersTransaction = regexp.MustCompile(`^(begin|start|commit|end|abort|prepare transaction|rollback( work| transaction)?($| and| prepared))\b`)
	copiesWithClient  = regexp.MustCompile(`^copy\b.* (from stdin|to stdout)\b`)
	definesRoutine    = regexp.MustCompile(`^create (or replace )?(function|procedure)\b`)
)

// Script splits statements that are to run in one transaction. Their Names are those of placeholders.
func Script(sql string) ([]Statement, error) {
	if sql = strings.TrimPrefix(sql, "\ufeff"); len(sql) > MaxScriptBytes { // as pasted from a saved file
		return nil, errors.New("it is over the limit of 1 MiB")
	}
	var (
		statements []Statement
		spelled    []string
		s          splitter
	)
	for line := 1; ; {
		text, err := next(sql)
		if err == nil && (text == "" || text == ";" && s.depth == 0) {
			if s.Line > 0 {
				s.SQL = s.out.String()
				statements, spelled = append(statements, s.Statement), append(spelled, strings.Join(s.words, " "))
			}
			if s = (splitter{}); text == "" {
				return inOneTransaction(statements, spelled)
			}
		} else if err == nil {
			err = s.add(text, line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d of the SQL: %w", line, err)
		}
		sql, line = sql[len(text):], line+strings.Count(text, "\n")
	}
}

// splitter is the statement in hand.
type splitter struct {
	Statement
	out   strings.Builder
	words []string
	depth int // of brackets, and of the blocks in a routine's body, inside which a semicolon ends nothing
}

func (s *splitter) add(text string, line int) error {
	if blank(text) {
		if s.Line > 0 {
			s.out.WriteString(text)
		}
		return nil
	}
	if s.Line == 0 {
		s.Line = line
	}
	word := strings.ToLower(text)
	switch {
	case word == "(" || word == "atomic" && s.inRoutine() && s.previous() == "begin" || word == "case" && s.inRoutine():
		s.depth++
	case (word == ")" || word == "end" && s.inRoutine()) && s.depth > 0:
		s.depth--
	case word == `\`:
		return errors.New(`commands that start with \ are psql's own, and no SQL`)
	case numbered(text):
		if !s.inRoutine() && !slices.Contains(s.words[:min(1, len(s.words))], "prepare") {
			return errors.New("parameters have names here: write ${param:NAME}, not " + text)
		}
	default:
		found, err := placeholderIn(text, s.previous())
		if err != nil {
			return err
		}
		if found != "" {
			text = s.bind(placeholder.Name(found))
		}
	}
	s.words = append(s.words, word[:min(len(word), len("transaction")+1)])
	s.out.WriteString(text)
	return nil
}

func (s *splitter) previous() string {
	if len(s.words) == 0 {
		return ""
	}
	return s.words[len(s.words)-1]
}

func (s *splitter) inRoutine() bool {
	return definesRoutine.MatchString(strings.Join(s.words[:min(len(s.words), 4)], " "))
}

// inOneTransaction drops the BEGIN and the COMMIT that a script may bring from psql, and refuses any others.
func inOneTransaction(statements []Statement, spelled []string) ([]Statement, error) {
	if len(spelled) > 0 && opensTransaction.MatchString(spelled[0]) {
		statements, spelled = statements[1:], spelled[1:]
	}
	if last := len(spelled) - 1; last >= 0 && commits.MatchString(spelled[last]) {
		statements, spelled = statements[:last], spelled[:last]
	}
	for i, words := range spelled {
		if steersTransaction.MatchString(words) {
			return nil, fmt.Errorf("line %d of the SQL: it all runs in one transaction, which Sluice begins and commits", statements[i].Line)
		}
		if copiesWithClient.MatchString(words) {
			return nil, fmt.Errorf("line %d of the SQL: there is no STDIN or STDOUT here to copy with", statements[i].Line)
		}
	}
	switch {
	case len(statements) == 0:
		return nil, errNoStatement
	case len(statements) > MaxStatements:
		return nil, fmt.Errorf("it is over the limit of %d statements", MaxStatements)
	}
	return statements, nil
}

// Exec runs a statement of a script with its values bound.
func (s Statement) Exec(ctx context.Context, conn *pgconn.PgConn, values placeholder.Values) *pgconn.ResultReader {
	args, types := make([][]byte, len(s.Names)), make([]uint32, len(s.Names))
	for i, name := range s.Names {
		args[i], types[i] = Bind(values[name])
	}
	return conn.ExecParams(ctx, s.SQL, args, types, nil, nil)
}

// Bind gives a value the type that it would have as a literal: text has none, and is read as its place needs.
func Bind(value placeholder.Value) (arg []byte, oid uint32) {
	switch n, err := strconv.ParseInt(value.Text, 10, 64); {
	case value.Null:
		return nil, 0
	case value.Type == placeholder.Number && err != nil:
		oid = pgtype.NumericOID
	case value.Type == placeholder.Number && (n < math.MinInt32 || n > math.MaxInt32):
		oid = pgtype.Int8OID
	case value.Type == placeholder.Number:
		oid = pgtype.Int4OID
	case value.Type == placeholder.Boolean:
		oid = pgtype.BoolOID
	case value.Type == placeholder.Date:
		oid = pgtype.DateOID
	}
	return append([]byte{}, value.Text...), oid
}
