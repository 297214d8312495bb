package pipeline_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/connection"
)

const payments = `create table @ (id int primary key, name varchar(20), card varchar(20)); insert into @ values (1, 'a', '4111');`

func (s *site) hasNoCard(table string) {
	s.t.Helper()
	s.has(`select t::text from p.` + table + ` t where t::text like '%4111%'`)
}

func TestAnExcludedColumnStaysExcludedUnderAnotherName(t *testing.T) {
	s := on(t, connection.Postgres)
	const rename, write = `alter table @ rename card to pan;`, `insert into @ values (2, 'b', '4111');`
	const swap = `alter table @ rename card to x; alter table @ rename name to card; alter table @ rename x to name;`
	followed := map[string]string{
		"quiet": rename, "written": rename + write, "replaced": rename + `alter table @ add card text, add city text;` + write,
	}
	stopped := map[string]string{
		"swapped": swap + write, "returned": swap + write + swap, "gone": rename + write + `alter table @ drop pan, add pan text`,
		"shifted": `alter table @ drop name; alter table @ rename card to name; alter table @ add card varchar(20); insert into @ values (2, '4111')`,
	}
	var tables string
	for _, changes := range []map[string]string{followed, stopped} {
		for table := range changes {
			s.execOn(table, payments)
			tables += `{from: ` + table + `, columns: {card: null}},`
		}
	}
	s.define(`tables: [` + tables + `]`)
	s.run(0)
	for _, changes := range []map[string]string{followed, stopped} {
		for table, change := range changes {
			s.execOn(table, change)
		}
	}
	s.run(3)
	for _, table := range s.status().Tables {
		assert.Equal(t, stopped[table.To] != "", table.Detail != "", "%s: %s", table.To, table.Detail)
		s.hasNoCard(table.To)
	}
	s.has(`table p.replaced`, "1|a|NULL", "2|b|NULL")

	s.execOn("written", `alter table @ rename pan to number`)
	s.Run(3, "pipeline", "resync", "p", "--table", "written", "--table", "replaced", "--table", "swapped", "--table", "shifted")
	s.has(`table p.written`, "1|a", "2|b")
	for _, table := range []string{"replaced", "swapped", "shifted"} {
		s.hasNoCard(table)
	}
}

func TestAFreshCopyTakesNoColumnThatMayBeAnExcludedOne(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		s.execOn("pay", payments)
		s.define(`mode: full, tables: [{from: pay, columns: {card: null}}]`)
		s.run(0)
		s.execOn("pay", `alter table @ add n int`)
		s.run(0)
		s.execOn("pay", `alter table @ rename column card to pan; alter table @ add card varchar(20)`)
		if s.source.Driver == connection.Postgres {
			s.run(0)
			s.execOn("pay", `create table fresh as select id, name, pan as number, n, card from @; drop table @; alter table fresh rename to @`)
		} else {
			s.execOn("pay", `alter table @ rename column pan to number`)
		}
		s.says(1, "its column number may be the excluded column", "`number: null`")
		s.define(`mode: full, tables: [{from: pay, columns: {card: null, number: null}}]`)
		s.run(0)
		s.has(`table p.pay`, "1|a|NULL")
	})
}

func TestAColumnThatIsExcludedLaterLeavesNoValuesBehind(t *testing.T) {
	s := on(t, connection.Postgres)
	s.execOn("pay", payments)
	define := func(options, columns string) {
		s.define(options + `, tables: [{from: pay, columns: {` + columns + `}},
			{query: "table pay", to: upserted, key: [id], columns: {` + columns + `}}, {query: "table pay", to: appended, write: append, columns: {` + columns + `}}]`)
	}
	for i, options := range []string{`onDelete: mark`, `mode: incremental`} {
		define(options, "card: number")
		s.run(0)
		s.source.Exec(fmt.Sprintf(`insert into pay values (1%d, 'gone', '4111')`, i))
		s.run(0)
		s.exec(`alter table p.pay add constraint refusing check (name <> 'refused')`)
		s.source.Exec(`delete from pay where name = 'gone'; insert into pay values (20, 'refused', '4111')`)
		s.run(3)
		s.exec(`alter table p.pay drop constraint refusing`)

		define(options, "card: null")
		s.Start("run", "pipeline/p").Wait()
		for _, table := range []string{"pay", "upserted", "appended"} {
			s.hasNoCard(table)
		}
		s.has(`select id from p.sluice_rejected where '4111' = any (fields)`)
		s.has(`select name from p.pay where id = 10`, "gone")
		s.source.Exec(`delete from pay where id = 20`)
	}
}
