package lineage

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
)

// spelled is each move as "read, read > written", with "; " between them.
func spelled(dialect statement.Dialect, sql string) string {
	query, unparsed := parse(dialect, resource.SQL{Text: sql, Script: true})
	var all []string
	for _, move := range query.moves(&names{}) {
		var sides []string
		for _, places := range [][]resource.Place{move.From, move.To} {
			var names []string
			for _, p := range places {
				names = append(names, p.Name)
			}
			sides = append(sides, strings.Join(names, ", "))
		}
		all = append(all, strings.TrimSpace(strings.Join(sides, " > ")))
	}
	for _, u := range unparsed {
		all = append(all, "unparsed: "+u.SQL)
	}
	return strings.Join(all, "; ")
}

func TestBothDialectsFindTheTables(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]string{
		`select * from a join s.b on true where x in (select y from c) and n = ${param:n}`: "a, c, s.b >",
		`select 'from x', (select max(1) from a) /* from y */ from (select 1 from b) z`:    "a, b >",
		`select 1 from a union select 2 from b`:                                            "a, b >",
		`with w as (select * from a), v as (select * from w) select * from v, b`:           "a, b >",
		`with a as (select * from a) select * from a`:                                      "a >",
		`with w as (select * from v), v as (select 1) select * from w`:                     "v >",
		`with recursive r as (select 1 from a union all select 1 from r) select * from r`:  "a >",
		`select * from (with w as (select 1) select * from w) z, w`:                        "w >",
		`insert into t with w as (select * from a) select * from w join b on true`:         "a, b > t",
		`update t set x = (select 1 from a) where y in (select y from t)`:                  "a > t",
		`delete from t where exists (select 1 from a)`:                                     "a > t",
		`create table t as select * from a; create view v as select * from t`:              "a > t; t > v",
		`create table t (id int, foreign key (id) references a (id)); drop table s.u`:      "> t; > s.u",
		`alter table a rename to b`:                                                        "a > b",
		`truncate table t; create index i on a (x)`:                                        "> t; >",
		`create temporary table w as select * from a; insert into t select * from w, b`:    "a >; a, b > t",
		`select from where; call p(); select 1 from a`:                                     "a >; unparsed: select from where; unparsed: call p()",
	} {
		for _, dialect := range []statement.Dialect{statement.Postgres, statement.MySQL} {
			assert.Equal(t, want, spelled(dialect, sql), "%s: %s", dialect.Name, sql)
		}
	}
}

func TestEachDialectsOwnWays(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]string{
		`with gone as (delete from a returning *) insert into t select * from gone`:                       "a > a, t",
		`merge into t using a on true when matched then update set x = (select 1 from b)`:                 "a, b > t",
		`update t set x = 1 from a; delete from t using "B"`:                                              "a > t; B > t",
		`select * into t from a z, generate_series(1, 2) for update of z`:                                 "a > t",
		`create materialized view m as table a; do $$ begin perform 1 from b; end $$`:                     "a > m; unparsed: do $$ begin perform 1 from b; end $$",
		`insert into t values (1) on conflict (id) do update set x = (select 1 from a where excluded.id)`: "a > t",
	} {
		assert.Equal(t, want, spelled(statement.Postgres, sql), sql)
	}
	for sql, want := range map[string]string{
		"update a join `t` z on true set z.x = a.x":                         "a > t",
		"select 0." + strings.Repeat("1", 90):                               "unparsed: select 0." + strings.Repeat("1", 90),
		"delete z from a join t z on true":                                  "a > t",
		"replace into t select * from a; set @n = (select count(*) from b)": "a > t; b >",
	} {
		assert.Equal(t, want, spelled(statement.MySQL, sql), sql)
	}
}
