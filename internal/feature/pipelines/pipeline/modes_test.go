package pipeline_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestFullCopiesAnewAndNeedsNoLog(t *testing.T) {
	t.Parallel()
	for driver, url := range map[connection.Driver]func(testing.TB) string{connection.Postgres: testbed.EmptyDatabaseURL, connection.MySQL: testbed.MySQLURL} {
		t.Run(string(driver), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, pipelinetest.At(t, driver, url(t)))
			s.source.Exec(leads + `create table keyless (x int); insert into keyless values (1), (1); create view seen as select name from leads`)
			s.define(`mode: full, tables: [{from: leads}, {from: keyless}, {from: seen},
				{query: "select id, name from leads -- all", to: upserted, key: [id]},
				{query: "select count(*) as n from leads", to: appended, write: append},
				{query: "select max(id) as id from leads", to: replaced, key: [id], write: replace}]`)
			s.run(0)
			s.source.Exec(`delete from leads where id = 3; update leads set name = 'A' where id = 1`)
			s.run(0)
			s.has(`table p.leads`, "1|A", "2|b")
			s.has(`table p.keyless`, "1", "1")
			s.has(`table p.seen`, "A", "b")
			s.has(`table p.upserted`, "1|A", "2|b", "3|c")
			s.has(`table p.appended`, "3", "2")
			s.has(`table p.replaced`, "2")

			s.define(`tables: [{from: leads}], schema: logged`)
			s.says(1, s.source.Pick("ALTER SYSTEM SET wal_level = logical", "start it with log_bin and binlog_format=ROW"))
			assert.Contains(t, s.Run(1, "doctor").Stdout, s.source.Pick("its wal_level is replica", "it writes no binlog"))
			s.has(`select nspname from pg_namespace where nspname = 'logged'`)
		})
	}
}

func TestIncrementalCopiesNothing(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		s.source.Exec(leads)
		s.define(`mode: incremental, startAt: yesterday, tables: [{from: leads}]`)
		s.says(1, s.source.Pick("startAt can only be now", "startAt must be now, a time"))
		s.define(`mode: incremental, tables: [{from: leads}]`)
		s.run(0)
		s.has(`table p.leads`)
		s.source.Exec(`insert into leads values (4, 'd'); update leads set name = 'A' where id = 1; delete from leads where id = 2`)
		s.run(0)
		s.has(`table p.leads`, "1|A", "4|d")
		s.define(`tables: [{from: leads}]`)
		s.run(0)
		s.has(`table p.leads`, "1|A", "3|c", "4|d")
	})
}

func TestIncrementalBeginsAtAPositionOrATime(t *testing.T) {
	t.Parallel()
	s := newSite(t, ownMariaDB(t))
	s.source.Exec(leads)
	s.define(`mode: incremental, tables: [{from: leads}]`)
	s.run(0)
	position := s.status().Position
	s.source.Exec(`insert into leads values (4, 'd'); flush logs; do sleep(1.01 - mod(unix_timestamp(now(3)), 1))`) // the binlog has whole seconds
	moment := pipelinetest.Rows(t, s.source.DB, `select date_format(utc_timestamp(), '%Y-%m-%dT%TZ')`)[0]
	s.source.Exec(`insert into leads values (5, 'e')`)

	s.define(`mode: incremental, tables: [{from: leads}], schema: placed, startAt: "` + position + `"`)
	s.run(0)
	s.has(`select id from placed.leads`, "4", "5")
	s.define(`mode: incremental, tables: [{from: leads}], schema: timed, startAt: "` + moment + `"`)
	s.run(0)
	s.has(`select id from timed.leads`, "5")
	s.define(`mode: incremental, tables: [{from: leads}], schema: timed, startAt: "` + position + `"`)
	s.run(0)
	s.has(`select id from timed.leads`, "4", "5")
	s.define(`mode: incremental, tables: [{from: leads}], schema: odd, startAt: "binlog.000001:301"`)
	s.says(1, "startAt is not where a transaction begins")
	s.define(`mode: incremental, tables: [{from: leads}], schema: early, startAt: "2020-01-01T00:00:00Z"`)
	s.says(1, "startAt is before its oldest binlog")
}

func TestShardsNamesAndDeletePolicies(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		column := s.source.Pick(`"Na""me"`, "`Na\"me`")
		for _, shard := range []string{"orders_0", "orders_1"} {
			s.source.Exec(`create table ` + shard + ` (id int primary key, amt int, ` + column + ` text, secret text);
				insert into ` + shard + ` values (1, 10, 'x', 's'), (2, 20, 'y', 's')`)
		}
		warehouse := pipelinetest.At(t, connection.Postgres, testbed.EmptyDatabaseURL(t))
		s.Apply(0, `{kind: Connection, name: warehouse, spec: {driver: postgres, url: "`+warehouse.URL+`"}}`,
			`{kind: Pipeline, name: Marked, spec: {source: crm, target: warehouse, onDelete: mark, nameCase: upper, tables: [{from: orders_0}]}}`,
			`{kind: Pipeline, name: kept, spec: {source: crm, onDelete: ignore, nameCase: keep, tables: [{from: orders_0}]}}`)
		s.define(`tables: [{from: [orders_0, orders_1], to: orders, columns: {amt: amount, secret: null}}]`)
		runAll := func() {
			for _, name := range []string{"p", "marked", "kept"} {
				s.Run(0, "run", "pipeline/"+name)
			}
		}
		runAll()
		s.source.Exec(`delete from orders_0 where id = 1; update orders_1 set amt = 11 where id = 1`)
		runAll()
		s.has(`select _source, id, amount, "na""me" from p.orders`, "orders_0|2|20|y", "orders_1|1|11|x", "orders_1|2|20|y")
		s.has(`select count(*) from information_schema.columns where table_schema = 'p' and column_name = 'secret'`, "0")
		s.has(`select id, "Na""me" from kept.orders_0`, "1|x", "2|y")
		const marked = `select "ID", "AMT", _deleted from "MARKED"."ORDERS_0"`
		assert.Equal(t, []string{"1|10|true", "2|20|false"}, pipelinetest.Rows(t, warehouse.DB, marked))

		s.source.Exec(`truncate orders_0; insert into orders_0 (id, amt) values (1, 12)`)
		runAll()
		s.has(`select _source, id from p.orders`, "orders_0|1", "orders_1|1", "orders_1|2")
		s.has(`select id, amt from kept.orders_0`, "1|12", "2|20")
		assert.Equal(t, []string{"1|12|false", "2|20|true"}, pipelinetest.Rows(t, warehouse.DB, marked))
	})
}

func TestPartitionsArriveAsTheirTable(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(`create schema "Odd one"; create table "Odd one".parts (id int primary key, n int) partition by range (id);
		create table low partition of "Odd one".parts for values from (0) to (10); create table high (n int, id int not null);
		alter table "Odd one".parts attach partition high default; insert into "Odd one".parts values (1, 1), (11, 2)`)
	s.define(`tables: [{from: Odd one.parts}]`)
	s.run(0)
	s.source.Exec(`update "Odd one".parts set id = 12 where id = 1; update high set n = 3 where id = 11`)
	s.run(0)
	s.has(`table p.parts`, "12|1", "11|3")
}

func TestTheExampleRuns(t *testing.T) {
	s := on(t, connection.Postgres)
	tables, err := os.ReadFile("../../../../examples/pipeline/crm.sql")
	require.NoError(t, err)
	s.source.Exec(string(tables))
	s.Site = s.With("SLUICE_SECRET_CRM_URL=" + s.source.URL)
	s.Run(0, "apply", "-f", "../../../../examples/pipeline")
	s.Run(0, "run", "pipeline/replica")
	s.has(`select name, sum(amount) from replica.leads join replica.orders on lead_id = leads.id group by name`, "Harbour Noodles|24.90", "Weir & Sons|120.00")
	s.has(`select amount from replica.daily`, "24.90", "120.00")
}

func TestATableBecomesAGroup(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads + `create table more (like leads including all); insert into more values (1, 'z')`)
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	s.define(`tables: [{from: [leads, more], to: leads}]`)
	s.run(0)
	s.has(`select _source, id from p.leads`, "leads|1", "leads|2", "leads|3", "more|1")
	s.define(`tables: [{from: more, to: leads}]`)
	s.run(0)
	s.has(`select id, name from p.leads`, "1|z")
}

func TestWhatIsKeptOfADeletedRowHasTheValuesThatTheLogOmits(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(`create table docs (id int primary key, n int, body text); alter table docs alter body set storage external;
		insert into docs values (1, 0, repeat('x', 9000)); create table made (id int primary key, n int, twice int generated always as (n * 2) stored)`)
	s.define(`onDelete: mark, tables: [{from: docs}, {from: made}]`)
	s.Apply(0, `{kind: Pipeline, name: kept, spec: {source: crm, onDelete: ignore, tables: [{from: docs}, {from: made}]}}`)
	s.run(0)
	s.Run(0, "run", "pipeline/kept")
	s.source.Exec(`update docs set id = 2, n = 1; delete from docs; insert into made values (1, 4), (2, 5); delete from made where id = 1`)
	s.run(0)
	s.Run(0, "run", "pipeline/kept")
	s.has(`select id, n, length(body), _deleted from p.docs`, "2|1|9000|true")
	s.has(`table p.made`, "1|4|NULL|true", "2|5|10|false")
	s.has(`select id, n, length(body) from kept.docs`, "2|1|9000")
	s.has(`table kept.made`, "1|4|NULL", "2|5|10")
}

func TestTablesThatReferToEachOtherAreEmptiedTogether(t *testing.T) {
	s := on(t, connection.Postgres)
	const tables = `create table parent (id int primary key); create table child (id int primary key references parent);`
	const rows = `insert into parent values (1); insert into child values (1);`
	s.source.Exec(tables + rows)
	s.exec(`begin; create schema p; set local search_path = p; ` + tables + `commit`)
	const both = `tables: [{from: parent, write: replace}, {from: child, write: replace}]`
	s.define(both)
	s.run(0)
	s.Run(0, "pipeline", "resync", "p")
	s.source.Exec(`truncate parent, child; insert into parent values (2); insert into child values (2)`)
	s.run(0)
	s.has(`table p.child`, "2")
	s.define(`mode: full, ` + both)
	s.run(0)
	s.has(`table p.child`, "2")
}
