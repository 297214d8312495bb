package statement_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/statement"
)

func TestParametersAreNumbered(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]statement.Statement{
		"set a=:key, b = :key":            {SQL: "set a=$1, b = $2", Names: []string{"key", "key"}},
		"f(:record.客户,:ext.a_1::int).x":   {SQL: "f($1,$2::int).x", Names: []string{"record.客户", "ext.a_1"}},
		"select a[:sequence] ; -- done\n": {SQL: "select a[$1]  -- done\n", Names: []string{"sequence"}},
		"select 1 -- :no\r+ :key":         {SQL: "select 1 -- :no\r+ $1", Names: []string{"key"}},
		`select date'\', :key, '\'`:       {SQL: `select date'\', $1, '\'`, Names: []string{"key"}},
	} {
		parsed, err := statement.Postgres.Parse(sql)
		require.NoError(t, err, sql)
		assert.Equal(t, want, parsed)
	}
}

func TestWhatOnlyLooksLikeAParameterStays(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{
		`':a;'`, `'it''s :a'`, `'\'`, `E'\':a;'`, `e'''\\'`, `":a;""$1"`, "-- it's :a;\n", `/* :a /* ; */ ' :a */`, `/*/ :a */`,
		`$$:a;'$$`, `$x$ $$ :a $1 $x$`, `$$$$`, `a$1`, `a::text`, `(a) :: text`, `f(a := 1)`, `a ? 'b'`,
		`a[1:2]`, `a[lo:hi]`, `a[1:_n]`, `a[i:n$1]`, `a[(i): n]`, `a[:2]`, "\xff",
	} {
		parsed, err := statement.Postgres.Parse("select " + sql + " + :key")
		require.NoError(t, err, sql)
		assert.Equal(t, statement.Statement{SQL: "select " + sql + " + $1", Names: []string{"key"}}, parsed)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]string{
		"":                      "no statement",
		" /* a */ ; -- b":       "no statement",
		"select 1; select 2":    "more than one statement",
		"select $1":             "write :key, not $1",
		"interval '${param:a}'": "write ${param:a}::interval",
		"select 'a":             "a ' is never closed",
		`select E'a\'`:          "a E' is never closed",
		`select "a`:             `a " is never closed`,
		"select $x$ $y$":        "a $x$ is never closed",
		"select /* /* */":       "a /* is never closed",
	} {
		_, err := statement.Postgres.Parse(sql)
		assert.ErrorContains(t, err, want, sql)
	}
}

// A parser that went over the rest at each token would not end within the time-out of go test.
func TestALongStatement(t *testing.T) {
	t.Parallel()
	const times = 20_000
	parsed, err := statement.Postgres.Parse(strings.Repeat(`e'\'' $a $$ $$ /* /**/ */ :key `, times))
	require.NoError(t, err)
	assert.Len(t, parsed.Names, times)
}

func FuzzParse(f *testing.F) {
	f.Add(`select $a$ :no $a$, E'\'', "q""", /* /* :no */ */ :key::int; -- done`)
	f.Fuzz(func(t *testing.T, sql string) {
		if parsed, err := statement.Postgres.Parse(sql); err == nil {
			assert.LessOrEqual(t, len(parsed.Names), strings.Count(sql, ":"))
		}
	})
}
