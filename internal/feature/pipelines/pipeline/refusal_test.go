package pipeline_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// ownMariaDB is for a test that changes what all on a server share.
func ownMariaDB(t *testing.T, args ...string) *pipelinetest.Source {
	server, err := testbed.StartMariaDB(append(testbed.BinlogArgs(), args...)...)
	require.NoError(t, err)
	pipelinetest.At(t, connection.MySQL, server).Exec(`create database own`)
	return pipelinetest.At(t, connection.MySQL, server+"own")
}

// untouched checks that neither the target nor the source has been written to.
func (s *site) untouched() {
	s.t.Helper()
	s.has(`select nspname from pg_namespace where nspname = 'p'`)
	if s.source.Driver == connection.Postgres {
		assert.Empty(s.t, pipelinetest.Rows(s.t, s.source.DB,
			`select pubname from pg_publication union select slot_name from pg_replication_slots where database = current_database()`))
	}
}

func TestWhatCannotBeFollowedIsNamedBeforeAnythingIsWritten(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		s.source.Exec(leads + `create table keyless (x int); create view seen as select * from leads;
			create table pay_0 (id int primary key, card int); create table pay_1 (id int primary key, card int);` + s.source.Pick(`
			create type pair as (a int, b int); create table odd (id int primary key, spot pair); create table twins (id int primary key, "A" int, a int);
			create table pay_2 (id int primary key, "Card" int); create table nameless (id int primary key); alter table nameless replica identity nothing;
			create table deferred (id int primary key deferrable); create table unique_only (id int not null unique)`, `
			create table odd (id int primary key, spot point);
			create table child (id int primary key, lead_id int, foreign key (lead_id) references leads (id) on delete cascade)`))
		refusals := map[string]string{
			`{from: nope}`: "nope: the source has no", `{from: keyless}`: "keyless: it has no key", `{from: seen}`: "copy it in the mode full",
			`{from: odd}`: "the column spot cannot be mapped", `{from: odd, columns: {spot: null, typo: x}}`: "columns names typo, which it lacks",
			`{from: odd, columns: {id: null, spot: null}}`: "id is part of its key", `{query: "select nope from leads", to: q}`: "nope",
			`{query: "select 1) q; delete from leads; select (1", to: q}`: "the query for q",
			`{from: [pay_0, pay_1], to: pay, columns: {crad: null}}`:      "pay_0: columns names crad, which it lacks",
		}
		home := pipelinetest.Rows(s.t, s.source.DB, s.source.Pick(`select current_schema`, `select database()`))[0]
		refusals[`{from: `+home+`.leads, to: again}`] = "are the same table"
		if s.source.Driver == connection.Postgres {
			refusals[`{from: twins}`], refusals[`{from: nameless}`] = "two of its columns would become a", "nameless has no replica identity"
			refusals[`{from: [pay_0, pay_2], to: pay, columns: {card: null}}`] = "pay_2: columns names card, which it lacks"
			refusals[`{from: deferred}`], refusals[`{from: unique_only}`] = "not deferrable", "REPLICA IDENTITY USING INDEX unique_only_id_key"
		} else {
			refusals[`{from: child}`] = "a foreign key changes its rows"
		}
		for table, refusal := range refusals {
			s.define(`tables: [{from: leads}, ` + table + `]`)
			s.says(1, refusal)
			s.untouched()
		}
	})
}

func TestAFullIdentityWithAGeneratedColumnStaysUpdatable(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(`create table made (id int primary key, n int, twice int generated always as (n * 2) stored);
		alter table made replica identity full; insert into made values (1, 1)`)
	s.define(`tables: [{from: made}]`)
	if pipelinetest.Rows(t, s.source.DB, `select current_setting('server_version_num')::int >= 180000`)[0] == "true" {
		s.says(1, "made has a generated column and REPLICA IDENTITY FULL", "USING INDEX made_pkey")
		s.untouched()
		s.source.Exec(`alter table made replica identity using index made_pkey`)
	}
	s.run(0)
	s.source.Exec(`update made set n = 2`)
	s.run(0)
	s.has(`table p.made`, "1|2|4")
}

func TestATargetThatWouldRoundIsRefused(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(`create table prices (id int primary key, price numeric(9,4), at timestamptz)`)
	s.define(`tables: [{from: prices}]`)
	for columns, refusal := range map[string]string{
		`id int primary key, price numeric(9,2), at timestamptz`: "the column price of p.prices is of the type numeric(9,2), which would round",
		`id int primary key, price numeric, at timestamptz(0)`:   "the column at of p.prices",
		`id int, price numeric, at timestamptz`:                  "no primary key or unique index on (id)",
	} {
		s.exec(`drop schema if exists p cascade; create schema p; create table p.prices (` + columns + `)`)
		s.says(1, refusal)
	}
}

func TestMissingPrivilegesAreNamedWithTheirRemedy(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		user := "u" + models.NewID()
		s.source.Exec(leads + `create table other (x int);` + s.source.Pick(`create role `+user+` login`, `create user `+user+`; grant select on other to `+user))
		s.Site = s.With("SLUICE_SECRET_CRM=" + strings.Replace(s.source.URL, s.source.Pick("sluice@", "sluice:"+testbed.MySQLPassword+"@"), user+"@", 1))
		s.define(`tables: [{from: leads}]`)
		step := func(refusal, remedy string) {
			s.says(1, refusal)
			s.has(`select nspname from pg_namespace where nspname = 'p'`)
			s.source.Exec(remedy)
		}
		step("grant it SELECT on", `grant select on leads to `+user)
		if s.source.Driver == connection.Postgres {
			_, statement, _ := strings.Cut(s.Run(1, "run", "pipeline/p").Stdout, "their owner run ")
			step("may not publish the tables", statement)
			step("ALTER ROLE "+user+" REPLICATION", `alter role `+user+` replication`)
		} else {
			step("grant it REPLICATION CLIENT", `grant replication client on *.* to `+user)
			step("grant it REPLICATION SLAVE", `grant replication slave on *.* to `+user)
			if !strings.Contains(pipelinetest.Rows(t, s.source.DB, `select version()`)[0], "MariaDB") {
				step("LOCK TABLES", `grant lock tables on * to `+user)
			}
		}
		s.run(0)
		s.source.Exec(`delete from leads where id > 1`)
		s.run(0)
		s.has(`table p.leads`, "1|a")
		assert.Empty(t, s.Run(0, "delete", "pipeline/p").Stderr)
	})
}

func TestALostLogIsNamedAndAResyncMendsIt(t *testing.T) {
	t.Parallel()
	for _, loss := range []struct{ name, statement, refusal string }{
		{"slot", `select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()`, "the slot sluice_p_"},
		{"publication", `do $$ begin execute 'drop publication ' || (select pubname from pg_publication); end $$`, "the publication sluice_p_"},
		{"binlog", `flush logs`, "has been purged"},
	} {
		t.Run(loss.name, func(t *testing.T) {
			t.Parallel()
			var s *site
			if loss.name == "binlog" {
				s = newSite(t, ownMariaDB(t))
			} else {
				s = newSite(t, pipelinetest.New(t, connection.Postgres))
			}
			s.source.Exec(leads)
			s.define(`tables: [{from: leads}]`)
			s.run(0)
			testbed.Until(t, "the reader has left", func() bool {
				_, err := s.source.DB.ExecContext(t.Context(), loss.statement)
				return err == nil
			})
			s.source.Exec(`delete from leads where id = 1`)
			if loss.name == "binlog" {
				testbed.Until(t, "the binlog is purged", func() bool {
					s.source.Exec(`flush logs; purge binary logs before now() + interval 1 day`)
					return !strings.Contains(pipelinetest.Rows(t, s.source.DB, `show binary logs`)[0], ".000001")
				})
			}
			s.says(1, loss.refusal, "`sluice pipeline resync`")
			s.has(`select count(*) from p.leads`, "3")
			s.Run(0, "pipeline", "resync", "p")
			s.source.Exec(`delete from leads where id = 2`)
			s.run(0)
			s.has(`table p.leads`, "3|c")
			if loss.name == "binlog" {
				s.source.Exec(`set global binlog_format = mixed`)
				s.says(1, "its binlog_format is MIXED: set it to 'ROW'")
			}
		})
	}
}

func TestSpecsAreChecked(t *testing.T) {
	s := on(t, connection.Postgres)
	for spec, refusal := range map[string]string{
		`tables: []`: "tables: it is required", `mode: often, tables: [{from: a}]`: "is not one of full+incremental, incremental, full",
		`tables: [{from: [a, b]}]`: "it is required for a query or a group", `tables: [{from: a}, {from: x.a}]`: "two tables would become a",
		`tables: [{from: a, query: b}]`: "give either from", `tables: [{query: q, to: t, write: upsert}]`: "an upsert needs it",
		`tables: [{from: a}], startAt: now`: "it is for the mode incremental", `tables: [{from: a}], mode: full, continuous: true`: "no log to follow",
		`tables: [{from: job}], schema: public`: "job is one of Sluice's own tables", `tables: [{from: a}], target: nope`: "nope",
		`tables: [{from: a}], schema: sluice`:                          "sluice holds Sluice's own tables",
		`tables: [{from: a}], schedule: {continuous: true, every: 1s}`: "has no firings", `tables: [{from: ` + strings.Repeat("x", 64) + `}]`: "limit of 63 bytes",
	} {
		assert.Contains(t, s.Apply(1, document(spec)).Stderr, refusal, spec)
	}
	assert.Contains(t, s.Apply(1, `{kind: Script, name: s, spec: {sql: select 1, schedule: {continuous: true}}}`).Stderr, "only a pipeline can be that")
}
