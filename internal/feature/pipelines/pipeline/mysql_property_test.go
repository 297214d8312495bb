package pipeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
)

var mysqlSeed = flag.Uint64("mysql-seed", 1, "the seed of the random statements on a MySQL source")

// mysqlChange is a template of statements. $T is a table, $O another one that is not followed, $C a new column, $E a column
// that may be there, $N a number and $S a string.
type mysqlChange []string

// mysqlFollowable are the changes that must not stop a table.
var mysqlFollowable = []mysqlChange{
	{`insert into $T ( id , a , b ) values ( $N , $N , $N )`},
	{`replace into $T ( id , a , b ) values ( $N , $N , null ) , ( $N , 1 , 2 )`},
	{`update $T set a = a + $N , $E = $N where id > $N`},
	{`update $T set id = id + 40 where id = $N`},
	{`delete from $T where id = $N`},
	{`begin`, `delete from $T`, `rollback`},
	{`truncate $T`, `insert into $T ( id , a , b ) values ( $N , 1 , 2 )`},
	{`truncate table $T wait 5`},
	{`alter table $T add $C int default $N comment $S first`},
	{`alter table $T add column $C varchar(9) comment $S after $E , add index ( a )`},
	{`alter online table if exists $T add column if not exists ( $C bigint not null , a int )`},
	{`alter table $T comment $S , force`},
	{`alter table $T partition by hash ( id ) partitions 2`},
	{`optimize table $T`},
	{`create table $O like $T`, `truncate $O`, `alter table $O drop a`, `drop table $O`},
	{`create table $O as select * from $T`, `set binlog_format = statement`, `delete from $O where id > $N`},
}

// mysqlReplacing put another table in a table's place, after which it may be stopped.
var mysqlReplacing = []mysqlChange{
	{`create table $O ( id int primary key , b int , a int )`, `insert into $O values ( $N , 1 , 2 )`, `rename table $T to $O_old , $O to $T`},
	{`create table $O like $T`, `rename tables $T to $O_old , $O to $T`},
	{`create or replace table $T ( id int primary key , a int , b int )`},
	{`create table $O like $T`, `drop table if exists $T`, `alter table $O rename to $T`},
}

// mysqlUnfollowable are the other changes after which a table may be stopped. They are kept to other tables: all tables stop if
// one that a statement has written to is gone, with any triggers that it had.
var mysqlUnfollowable = []mysqlChange{
	{`alter table $T partition by hash ( id ) partitions 2`, `alter table $T truncate partition p1`},
	{
		`alter table $T partition by range ( id ) ( partition low values less than ( 9 ) , partition high values less than maxvalue )`,
		`alter table $T drop partition low`,
	},
	{`alter table $T change a b int , change b a int`},
	{`alter table $T drop b , add b int comment $S`},
	{`alter table $T comment $S , modify b int not null default 0 first`},
	{`update $T set b = 1`, `alter ignore table $T add unique ( b , id ) , add unique $C ( b )`, `drop index $C on $T`},
	{`set binlog_format = statement`, `update $T set a = $N`},
	{`set binlog_format = mixed`, `delete from $T where id > $N`},
	{`set binlog_row_image = minimal`, `update $T set b = $N`},
}

// mysqlSpeller writes changes in the many ways that mean the same to the server.
type mysqlSpeller struct {
	*rand.Rand
	database string
	names    int
}

func (g *mysqlSpeller) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// session returns the statements of one session that makes a change.
func (g *mysqlSpeller) session(change mysqlChange, table, column string, maria bool) []string {
	mode := g.pick("", "", "ansi_quotes", "no_backslash_escapes", "ansi,no_backslash_escapes")
	charset, database := g.pick("utf8mb4", "utf8mb4", "latin1", "gbk"), g.pick(g.database, g.database, "mysql")
	quoted := func(name string) string {
		if charset != "utf8mb4" {
			name = strings.ReplaceAll(name, "é", map[string]string{"latin1": "\xe9", "gbk": "\xa8\xa6"}[charset])
		}
		if strings.HasPrefix(mode, "ansi") && g.IntN(2) == 0 {
			return `"` + name + `"`
		}
		return g.pick(name, "`"+name+"`")
	}
	qualified := func(name string) string {
		if database == g.database && g.IntN(2) == 0 {
			return quoted(name)
		}
		return quoted(g.database) + g.pick(".", " . ") + quoted(name)
	}
	g.names++
	placeholders := map[string]func() string{
		"$T":     func() string { return qualified(table) },
		"$O":     func() string { return qualified(fmt.Sprint("other", g.names)) },
		"$O_old": func() string { return qualified(fmt.Sprint("old", g.names)) },
		"$C":     func() string { return quoted(fmt.Sprint("cé", g.names)) },
		"$E":     func() string { return quoted(column) },
		"$N":     func() string { return strconv.Itoa(g.IntN(20)) },
		"$S": func() string {
			if strings.Contains(mode, "no_backslash") {
				return g.pick(`'\'`, `'''/*'`)
			} else if charset == "gbk" {
				return "'\xb0\x5c'"
			}
			return g.pick(`'\', drop a, \''`, `'-- #'`, `'"'`)
		},
	}
	statements := []string{`use ` + database, `set names ` + charset, `set sql_mode = '` + mode + `'`}
	for _, template := range change {
		text := g.pick("", "", "/*Migration 7*/", "--\n", "# it's\n")
		if maria && !strings.HasPrefix(template, "set") && g.IntN(5) == 0 {
			text += "set statement lock_wait_timeout = 9 for "
		}
		for part := range strings.FieldsSeq(template) {
			if fill := placeholders[part]; fill != nil {
				part = fill()
			} else if g.IntN(10) == 0 {
				part = g.pick("/*!", "/*!40101 ", "/*!50100 ") + part + " */"
			} else {
				part = g.pick(part, strings.ToUpper(part))
			}
			text += part + g.pick(" ", " ", " ", " ", "\n\t", "/**/", " /* ' */ ", " -- `\n", " /*!99999 drop */ ", " /*M!999999 first */ ")
		}
		statements = append(statements, text)
	}
	return statements
}

func TestEachMySQLTableEqualsItsSourceOrIsStopped(t *testing.T) {
	const rounds, changesPerRound, tableCount = 3, 50, 12
	s := secluded(t)
	g, maria := &mysqlSpeller{Rand: rand.New(rand.NewPCG(*mysqlSeed, 0)), database: s.sourceValue(`select database()`)}, s.onMariaDB()
	var tables, specs []string
	for i := range tableCount {
		name := fmt.Sprint(g.pick("t", "té"), i)
		s.source.Exec(fmt.Sprintf(`create table %s %s; insert into %[1]s select seq, seq * 2, seq * 3 from %[3]s`, name, mysqlTable, s.source.Series(12)))
		tables, specs = append(tables, name), append(specs, fmt.Sprintf(`{from: %s, to: t%d}`, name, i))
	}
	s.define(`tables: [` + strings.Join(specs, ", ") + `]`)
	s.run(0)

	accepted, stopped := 0, 0
	for range rounds {
		history, mayStop := make([][]string, tableCount), make([]bool, tableCount)
		for range changesPerRound {
			i, changes := g.IntN(tableCount), mysqlFollowable
			if i%2 == 0 && g.IntN(4) == 0 { // the other half of the tables must never stop
				changes, mayStop[i] = [][]mysqlChange{mysqlReplacing, mysqlUnfollowable, mysqlUnfollowable}[i%3], true
			}
			columns := pipelinetest.Rows(t, s.source.DB,
				`select column_name from information_schema.columns where table_schema = database() and column_name <> 'id' and table_name = '`+tables[i]+`'`)
			statements := g.session(changes[g.IntN(len(changes))], tables[i], g.pick(columns...), maria)
			err := s.inSession(statements...) // a key may be taken, and MySQL lacks some of the syntax
			if history[i] = append(history[i], fmt.Sprintf("%q: %v", statements, err)); err == nil {
				accepted++
			}
		}
		ran := s.Start("run", "pipeline/p").Wait()
		stops := s.stops()
		require.Equal(t, min(len(stops), 1)*3, ran.Status, ran.Stdout+ran.Stderr)
		resync := []string{"pipeline", "resync", "p"}
		for i, table := range tables {
			to, story := fmt.Sprint("t", i), strings.Join(history[i], "\n")
			if reason := stops[to]; reason != "" {
				assert.True(t, mayStop[i], "%s has stopped needlessly: %s\n%s", table, reason, story)
				resync, stopped = append(resync, "--table", to), stopped+1
			} else {
				s.equalsMySQL(table, to, story)
			}
		}
		if slices.Contains(resync, "--table") {
			s.Run(0, resync...)
		}
	}
	assert.Greater(t, accepted, rounds*changesPerRound*2/3, "the source has refused too many changes for the test to mean much")
	assert.Positive(t, stopped)
}
