package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAddedColumnsAreAppliedWithTheValuesThatRowsGot(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		s.source.Exec(leads)
		s.define(`tables: [{from: leads}]`)
		s.Apply(0, `{kind: Pipeline, name: fixed, spec: {source: crm, applyDDL: false, tables: [{from: leads}]}}`)
		s.run(0)
		s.Run(0, "run", "pipeline/fixed")
		s.source.Exec(`update leads set name = 'A' where id = 1; alter table leads add score int default 7; create index scores on leads (score)`)
		s.source.Exec(`insert into leads values (4, 'd', 8); alter table leads add city varchar(9)` + s.source.Pick("", " after id"))
		s.source.Exec(`update leads set city = 'Wuhan' where id = 2; alter table leads add quiet int`)
		s.run(0)
		s.has(`select id, name, score, city, quiet from p.leads`, "1|A|7|NULL|NULL", "2|b|7|Wuhan|NULL", "3|c|7|NULL|NULL", "4|d|8|NULL|NULL")
		s.source.Exec(`update leads set quiet = 1, city = 'Xian' where id = 3`)
		s.run(0)
		s.has(`select name, city, quiet from p.leads where id = 3`, "c|Xian|1")
		s.Run(0, "run", "pipeline/fixed")
		s.has(`table fixed.leads`, "1|A", "2|b", "3|c", "4|d")
	})
}

func TestOtherChangesStopTheTableUntilAResync(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		changes := map[string]string{
			"dropped": `alter table dropped drop name`,
			"renamed": `alter table renamed rename column name to title`,
			"retyped": `alter table retyped ` + s.source.Pick("alter name type text", "modify name text"),
			"remade":  `drop table remade; create table remade (id int primary key, name varchar(9))`,
			"rekeyed": `alter table rekeyed ` + s.source.Pick("drop constraint rekeyed_pkey", "drop primary key") + `, add primary key (name)`,
			"readded": `alter table readded drop name, add name varchar(9)`,
			"spared":  `alter table spared drop name`,
		}
		tables := `{from: leads}`
		for table := range changes {
			s.source.Exec(`create table ` + table + ` (id int primary key, name varchar(9) not null); insert into ` + table + ` values (1, 'a')`)
			if table != "spared" {
				tables += `, {from: ` + table + `}`
			}
		}
		s.source.Exec(leads)
		s.Apply(0, `{kind: Channel, name: ops, spec: {type: inbox}}`, `{kind: Pipeline, name: p, spec: {source: crm, policy: {notify: [{channel: ops}]},
			tables: [`+tables+`, {from: spared, columns: {name: null}}]}}`)
		s.run(0)
		for table, change := range changes {
			s.source.Exec(`insert into ` + table + ` values (2, 'b')`)
			s.source.Exec(change)
			s.source.Exec(`update ` + table + ` set id = 3 where id = 1`)
		}
		s.source.Exec(`delete from leads where id < 3`)
		s.says(3, "dropped has stopped: its column name has been dropped", "`sluice pipeline resync p --table retyped`")
		s.has(`select id from p.leads`, "3")
		s.has(`select id from p.spared`, "2", "3")
		assert.Equal(t, 6, s.status().Stopped())
		for _, table := range []string{"dropped", "renamed", "retyped", "rekeyed"} {
			s.has(`select id from p.`+table, "1", "2")
		}
		s.has(`select title from sluice.notice`, "pipeline/p failed in part")

		s.Run(3, "pipeline", "resync", "p", "--table", "retyped")
		s.has(`select id, pg_typeof(name)::text from p.retyped`, "2|text", "3|text")
		assert.Contains(t, s.Run(1, "pipeline", "resync", "p", "--table", "nope").Stderr, "the pipeline has no table nope")
		s.define(`tables: [` + tables + `]`)
		s.Run(0, "pipeline", "resync", "p")
		s.source.Exec(`update rekeyed set id = 3 where name = 'b'`)
		s.run(0)
		s.has(`select id, title from p.renamed`, "2|b", "3|a")
		s.has(`select id, name from p.rekeyed`, "3|b", "3|a")
		s.has(`table p.remade`)
	})
}

func TestAContinuousPipelineTellsOfATableThatStops(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads)
	s.Apply(0, `{kind: Channel, name: ops, spec: {type: inbox}}`,
		`{kind: Pipeline, name: p, spec: {source: crm, tables: [{from: leads}], continuous: true, policy: {notify: [{channel: ops}]}}}`)
	s.Start("up", "--listen", "127.0.0.1:0")
	testbed.UntilSQL(t, s.DB, `select count(*) = 3 from p.leads`)
	s.source.Exec(`alter table leads drop name; insert into leads values (4)`)
	testbed.UntilSQL(t, s.DB, `select count(*) = 1 from sluice.notice where occasion = 'failure' and detail like '%its column name has been dropped%'`)
	s.Run(0, "pipeline", "resync", "p")
	testbed.UntilSQL(t, s.DB, `select count(*) = 1 from sluice.notice where occasion = 'recovery'`)
}

func TestATableThatLosesItsKeyStops(t *testing.T) {
	s := on(t, connection.MySQL)
	s.source.Exec(`create table codes (code int not null, unique key uk (code))`)
	s.define(`tables: [{from: codes}]`)
	s.run(0)
	s.source.Exec(`drop index uk on codes; insert into codes values (1), (1)`)
	s.says(3, "codes has stopped: it has no key")
}
