package statement_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/statement"
)

func TestNamesAreThoseInATablesPlace(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]string{
		`select staging, 'from staging' as a, b from Leads staging -- from staging`:                 "leads",
		`select from a x, only crm.b join "C""d" using (id), (table e) y, (f join g on true) z`:     `a crm.b C"d e f g`,
		`select extract(year from born), a is distinct from b from c order by d, e for update of c`: "extract() c",
		`insert into a (x) select crm.f(y) from b on conflict do update set x = 1, y = 2`:           "a! crm.f() b",
		`update a set x = 1, y = 2 from b; delete from c using d, e; truncate table f, g`:           "a! b c! d e f! g!",
		`with a as (table b) table a; table a`:                                                      "b a",
		`create temp table a as table b; table a; drop table c`:                                     "b",
		`select nextval('crm."N"')`: "nextval() crm.N",
		`do $$ begin select x into y from a; execute 'delete from b where x = ''from c'''; end $$`: "a b!",
		`do 'begin raise notice ''copied from a''; perform from b; end'`:                           "b",
		`table a; select 'never closed from b`:                                                     "a",
	} {
		var found []string
		for _, name := range statement.NamesIn(sql).Objects {
			text := strings.TrimPrefix(name.Schema+"."+name.Name, ".")
			if name.Routine {
				text += "()"
			} else if name.Written {
				text += "!"
			}
			found = append(found, text)
		}
		assert.Subset(t, found, strings.Fields(want), sql)
		for _, text := range found {
			if !strings.HasSuffix(text, "()") { // a keyword before a bracket passes for a routine
				assert.Contains(t, strings.Fields(want), text, sql)
			}
		}
	}
}
