package statement_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/statement"
)

func TestWhatOnlyLooksLikeAParameterStaysOnMySQL(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{
		`'\':a;?'`, `'it''s :a'`, `'\\'`, `"\":a;""?"`, "`:a;\\`", "`a``:b`", "# it's :a;\n", "-- it's :a;\r :b\n", "--\n", `1--1`,
		`/* /* :a ; */`, `/*/ :a */`, `@a:=1`, `$$`, `a$1`, `/*!50000 2 */* 3`, `/*+ hint(:a) */`, `\N`, "\xff",
	} {
		parsed, err := statement.MySQL.Parse("select " + sql + " + :key")
		require.NoError(t, err, sql)
		assert.Equal(t, "select "+sql+" + ?", parsed.SQL)
		assert.Equal(t, []string{"key"}, parsed.Names, sql)
	}
}

func TestADumpIsSplitAsTheMySQLClientSplitsIt(t *testing.T) {
	t.Parallel()
	statements, err := statement.MySQL.Script(strings.Join([]string{
		`/*M!999999\- enable the sandbox mode */`,
		`/*!40101 SET NAMES utf8mb4 */;`,
		`insert into t values ('a\';', "${param:a}", 1--${run:date}); # b;`,
		`DELIMITER ;;`,
		`/*!50003 CREATE*/ /*!50003 TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET @a = 1; END */;;`,
		"delimiter $$\r",
		`create procedure p() l:begin select '$$'; commit; end$$`,
		`DELIMITER ;`,
		`create temporary table u (delimiter int); with c as (select 1) delete from t; call p(); delete from t returning a; commit`,
	}, "\n"))
	require.NoError(t, err)
	var got []string
	for _, s := range statements {
		got = append(got, fmt.Sprintf("%d %s commits=%t returns=%t %s", s.Line, s.Verb, s.Commits, s.Returns, s.SQL))
	}
	assert.Equal(t, []string{
		`2 set commits=false returns=true /*!40101 SET NAMES utf8mb4 */`,
		`3 insert commits=false returns=false insert into t values ('a\';', ?, 1--?)`,
		`5 create commits=true returns=false /*!50003 CREATE*/ /*!50003 TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET @a = 1; END */`,
		`7 create commits=true returns=false create procedure p() l:begin select '$$'; commit; end`,
		`9 create commits=false returns=false create temporary table u (delimiter int)`,
		`9 delete commits=false returns=false with c as (select 1) delete from t`,
		`9 call commits=true returns=true call p()`,
		`9 delete commits=false returns=true delete from t returning a`,
	}, got)
}

func TestOnlyAValueThatTheSQLMakesATimeOfIsTimed(t *testing.T) {
	t.Parallel()
	parsed, err := statement.MySQL.Parse(`select :a, TIMESTAMP( :b ), '?', cast(:c as DATETIME(6)), cast(:d as char), concat(:e), date(concat(1, :f))`)
	require.NoError(t, err)
	var timed []string
	for i, mark := range parsed.Marks {
		if mark.Timed {
			timed = append(timed, parsed.Names[i])
		}
	}
	assert.Equal(t, []string{"b", "c"}, timed)
}

func TestRefusalsOnMySQL(t *testing.T) {
	t.Parallel()
	for sql, why := range map[string]string{
		"create procedure p() begin a;\ncommit;\nend": "line 3 of the SQL: the body that ends here was cut at its semicolons: put the line DELIMITER",
		"delimiter\na":                          "DELIMITER takes a mark",
		"a; start transaction; b":               "one transaction",
		"xa start 'a'":                          "one transaction",
		"SET @a = 1, @@session.AUTOCOMMIT := 1": "one transaction",
		"load data local infile 'a'":            "no client's files",
		`select 1\G`:                            "mysql client's own",
		"select ?":                              "not ?",
		"select '%${param:a}'":                  "concat(",
		"select `${param:a}`":                   "cannot be part of",
		"select date '${run:date}'":             "write date(${run:date})",
		"select /*!99999 ${param:a} */":         "inside /*! */",
		"select /*! 1; select 2":                "a /*! is never closed",
		`select 'a\'`:                           "a ' is never closed",
		"select `a":                             "a ` is never closed",
		"# a\n/*!*/;":                           "no statement",
	} {
		_, err := statement.MySQL.Script(sql)
		require.ErrorContains(t, err, why, sql)
	}
	for _, sql := range []string{"begin", "set names latin1", "use other", "lock tables t write"} {
		_, err := statement.MySQL.Parse(sql)
		require.ErrorContains(t, err, "a connection that others share", sql)
	}
}

func FuzzMySQL(f *testing.F) {
	f.Add("delimiter //\nselect '\\'', `a`, /*!1 2 */ ${run:date}, :key // # done")
	f.Fuzz(func(t *testing.T, sql string) {
		statements, _ := statement.MySQL.Script(sql)
		if parsed, err := statement.MySQL.Parse(sql); err == nil {
			statements = append(statements, parsed)
		}
		for _, s := range statements {
			require.Len(t, s.Marks, len(s.Names))
			for _, mark := range s.Marks {
				assert.Equal(t, "?", s.SQL[mark.Offset:mark.Offset+1])
			}
		}
	})
}
