package statement_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/statement"
)

func TestAScriptIsSplitWhereAStatementEnds(t *testing.T) {
	t.Parallel()
	const atomic = "create function f(int) returns int begin atomic select case when true then $1 end; select 2; end"
	for sql, want := range map[string][]string{
		"a;\r\n-- b;\n\n c ';' /* ; */;;":                     {"1 a []", "4 c ';' /* ; */ []"},
		"BEGIN;\nupdate t set a = b[1:n], c = :d;\nCOMMIT;\n": {"2 update t set a = b[1:n], c = :d []"},
		"do $$ begin perform 1; commit; end $$; savepoint s; rollback to s": {
			"1 do $$ begin perform 1; commit; end $$ []", "1 savepoint s []", "1 rollback to s []",
		},
		atomic + "; select f(1)":                                  {"1 " + atomic + " []", "1 select f(1) []"},
		"create rule r as on insert to t do (notify a; notify b)": {"1 create rule r as on insert to t do (notify a; notify b) []"},
		"select ${param:Min-1}, '${run:date}' -- ${param:unused}": {"1 select $1, $2 -- ${param:unused} [min-1 run:date]"},
		"\ufeffselect '${HOME}'":                                  {"1 select '${HOME}' []"},
	} {
		statements, err := statement.Postgres.Script(sql)
		require.NoError(t, err, sql)
		var got []string
		for _, s := range statements {
			got = append(got, fmt.Sprint(s.Line, " ", s.SQL, " ", s.Names))
		}
		assert.Equal(t, want, got)
	}
}

func TestWhatCannotBeOneTransactionWithBoundValuesIsRefused(t *testing.T) {
	t.Parallel()
	for sql, why := range map[string]string{
		"a;\ncommit;\nb":                         "line 2 of the SQL: it all runs in one transaction",
		"a; ROLLBACK":                            "one transaction",
		"a; commit and chain":                    "one transaction",
		"begin isolation level serializable; a":  "one transaction",
		"copy t (a) from stdin":                  "no STDIN",
		"a;\n\\copy t to x":                      "line 2 of the SQL: commands that start with \\",
		"select '%${param:a}%'":                  "join texts with ||",
		`select "${param:a}"`:                    "cannot be part of",
		"do $$ begin perform ${param:a}; end $$": "a DO block",
		"select ${params:a}":                     "is written ${param:NAME}",
		"select '${run:time}'":                   "is written ${param:NAME}",
		"select DATE '${run:date}'":              "write ${run:date}::date",
		"select $1":                              "not $1",
		"select 'a":                              "never closed",
		"begin; -- nothing\ncommit":              "no statement",
	} {
		_, err := statement.Postgres.Script(sql)
		require.ErrorContains(t, err, why, sql)
	}
}
