package pipeline_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

// In these statements, @ stands for the name of a table.
const (
	plainTable  = `create table @ (id int primary key, n numeric(9,2)); insert into @ values (1, 1.25), (2, 2.25), (11, 3.25);`
	partedTable = `create table @ (id int primary key, n int) partition by range (id);
		create table @_low partition of @ for values from (0) to (10); create table @_high partition of @ for values from (10) to (20);
		insert into @ values (1, 1), (2, 2), (11, 3);`
	enumTable = `create type @_mood as enum ('sad', 'glad'); create domain @_moods as @_mood[];
		create table @ (id int primary key, one @_mood, many @_moods); insert into @ values (1, 'sad', '{sad}'), (2, null, '{glad}'), (3, null, null);`
	newPartition = `create table @_new partition of @ for values from (20) to (30);`
	attachFilled = `create table @_new (n int, id int not null); insert into @_new values (4, 21); alter table @ attach partition @_new default;`
	// publication is in a DO block, for format's %s.
	publication = `(select pubname from pg_publication)`
)

// change is what is done to a table of its own, after that has been copied. It is committed at each ;; too.
type change struct{ setup, statements string }

func (s *site) execOn(table, statements string) {
	s.t.Helper()
	for statement := range strings.SplitSeq(strings.ReplaceAll(statements, "@", table), ";;") {
		s.source.Exec(statement)
	}
}

// copyAndChange defines and runs a pipeline of the tables, and then changes them.
func (s *site) copyAndChange(options string, changes map[string]change) {
	s.t.Helper()
	names := slices.Sorted(maps.Keys(changes))
	for _, table := range names {
		s.execOn(table, changes[table].setup)
	}
	s.define(options + `tables: [{from: ` + strings.Join(names, `}, {from: `) + `}]`)
	s.run(0)
	for _, table := range names {
		s.execOn(table, changes[table].statements)
	}
}

func (s *site) equalsSource(table string) {
	s.t.Helper()
	s.has(`select t::text from p.`+table+` t`, pipelinetest.Rows(s.t, s.source.DB, `select t::text from `+table+` t`)...)
}

func TestWhatTheLogDoesNotTellIsCopiedAgain(t *testing.T) {
	s := on(t, connection.Postgres)
	changes := map[string]change{
		"dropped":   {partedTable, `drop table @_low`},
		"detached":  {partedTable, `alter table @ detach partition @_low concurrently`},
		"truncated": {partedTable, `truncate @_high`},
		"attached":  {partedTable, attachFilled},
		"returned":  {partedTable, `alter table @ detach partition @_low;; delete from @_low where id = 1;; alter table @ attach partition @_low default`},
		"passing":   {partedTable, newPartition + `; insert into @ values (21, 4);; drop table @_new`},
		"wiped":     {partedTable, newPartition + `; insert into @ values (21, 4);; truncate @_new`},
		"at_once":   {partedTable, newPartition + `insert into @ values (21, 4); truncate @_new`},
		"unlogged":  {partedTable, `alter table @_low set unlogged;; update @ set n = 9;; alter table @_low set logged`},
		"converted": {plainTable, `alter table @ alter n type numeric(9,2) using n * 100`},
		"defaulted": {plainTable + `alter table @ add x int default 7, add note text`, `alter table @ alter x type int using x + 1;; vacuum full @`},
		"rounded":   {plainTable, `alter table @ alter n type numeric(9,0);; alter table @ alter n type numeric(9,2)`},
		"readded":   {plainTable, `alter table @ add x int;; update @ set x = 1;; alter table @ drop x, add x int`},
		"rekeyed": {plainTable + `alter table @ replica identity full`, `alter table @ drop constraint @_pkey;; insert into @ values (1, 7);;
			delete from @ where n = 7;; alter table @ add primary key (id)`},
		"republished": {plainTable, `do $$ begin execute format('alter publication %s drop table @', ` + publication + `); end $$;; delete from @ where id = 1;;
			do $$ begin execute format('alter publication %s add table @', ` + publication + `); end $$`},
		"relabelled": {enumTable, `alter type @_mood rename value 'glad' to 'happy'`},
		"restored":   {enumTable, `alter type @_mood rename value 'sad' to 'x';; update @ set id = 4 where id = 1;; alter type @_mood rename value 'x' to 'sad'`},
		"misspelled": {enumTable, `alter type @_mood add value 'clam';; update @ set many = '{clam}' where id = 3;; alter type @_mood rename value 'clam' to 'c"alm'`},
	}
	s.copyAndChange("", changes)
	s.run(0)
	for table := range changes {
		s.equalsSource(table)
	}
	assert.Empty(t, s.run(0), "nothing is copied twice")
}

func TestEverydayStatementsCopyNoTableAgain(t *testing.T) {
	s := on(t, connection.Postgres)
	changes := map[string]change{
		"grown":     {partedTable, newPartition + `; insert into @ values (21, 4)`},
		"attached":  {partedTable, attachFilled},
		"packed":    {plainTable, `vacuum full @`},
		"defaulted": {plainTable + `alter table @ add x int default 7`, `vacuum full @`},
		"clustered": {plainTable + `alter table @ add note text default 'x'; alter table @ alter note drop default`, `cluster @ using @_pkey`},
		"tuned":     {plainTable, `alter table @ alter n set default 0, alter n set not null;; create index on @ (n);; reindex table concurrently @;; analyze @`},
		"widened":   {enumTable, `alter type @_mood add value 'calm'`},
	}
	s.copyAndChange("", changes)
	s.run(0)
	read := map[string]int64{}
	for _, table := range s.status().Tables {
		read[table.To] = table.Read - 3
		s.equalsSource(table.To)
	}
	assert.Equal(t, map[string]int64{"grown": 2, "attached": 1, "packed": 0, "defaulted": 0, "clustered": 0, "tuned": 0, "widened": 0}, read)
}

func TestADroppedPartitionChangesNothingWhereDeletesAreIgnored(t *testing.T) {
	s := on(t, connection.Postgres)
	s.copyAndChange("onDelete: ignore, ", map[string]change{"t": {partedTable, `drop table @_low`}})
	assert.Empty(t, s.run(0))
	s.has(`select id from p.t`, "1", "2", "11")
}

func TestReadersSeeAWholeTableWhileItIsCopiedAgain(t *testing.T) {
	s := on(t, connection.Postgres)
	// The rows fill more than one range, and the copy waits at the last of them.
	s.copyAndChange("", map[string]change{"t": {
		`create table @ (id int primary key, note text) partition by range (id);
		create table @_low partition of @ for values from (0) to (10); create table @_high partition of @ for values from (10) to (30);
		insert into @ select i, repeat('x', 500000) from generate_series(9, 20) i`, `drop table @_low`,
	}})
	s.exec(`create table gate (); create function wait() returns trigger language plpgsql as 'begin perform from public.gate; return new; end';
		create trigger wait before insert on p.t for each row when (new.id = 20) execute function wait()`)
	gate, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = gate.ExecContext(t.Context(), `lock table gate`)
	require.NoError(t, err)
	const waiting = `from pg_locks where not granted and relation = 'gate'::regclass and database = (select oid from pg_database where datname = current_database())`

	running := s.Start("run", "pipeline/p")
	testbed.UntilSQL(t, s.DB, `select count(*) = 1 `+waiting)
	s.has(`select count(*), min(id) from p.t`, "12|9")
	s.exec(`select pg_terminate_backend(pid) ` + waiting)
	assert.Equal(t, 1, running.Wait().Status)

	running = s.Start("run", "pipeline/p")
	testbed.UntilSQL(t, s.DB, `select count(*) = 1 `+waiting)
	s.has(`select count(*), min(id) from p.t`, "12|9")
	require.NoError(t, gate.Rollback())
	assert.Zero(t, running.Wait().Status)
	s.has(`select count(*), min(id) from p.t`, "11|10")
}

func TestATableThatIsCopiedAgainGivesWayAndEndsWhole(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		statement string
		status    int
		ids       []string
	}{
		"it goes on":                 {newPartition + `; insert into @ values (21, 4)`, 0, []string{"11", "21"}},
		"it stops with its old rows": {`alter table @ drop n`, 3, []string{"1", "2", "11"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := on(t, connection.Postgres)
			s.copyAndChange("", map[string]change{"t": {partedTable, `drop table @_low`}})
			slow, err := s.DB.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			_, err = slow.ExecContext(t.Context(), `lock table p.t in share mode`)
			require.NoError(t, err)
			running := s.Start("run", "pipeline/p")
			testbed.UntilSQL(t, s.DB, `select exists (select from pg_locks where not granted and relation = 'p.t'::regclass)`)

			s.execOn("t", `set local lock_timeout = '30s';`+c.statement)
			require.NoError(t, slow.Rollback())
			assert.Equal(t, c.status, running.Wait().Status)
			s.has(`select id from p.t`, c.ids...)
		})
	}
}

func TestAPublicationThatLeftChangesOutForAWhileHasItsTablesCopiedAgain(t *testing.T) {
	s := on(t, connection.Postgres)
	publish := func(kinds string) string {
		return `do $$ begin execute format('alter publication %s set (publish = %L)', ` + publication + `, '` + kinds + `'); end $$`
	}
	s.copyAndChange("", map[string]change{"t": {plainTable, publish("insert") + `;; delete from @ where id = 1`}})
	s.says(1, "the publication leaves changes out")
	s.source.Exec(publish("insert, update, delete, truncate"))
	s.run(0)
	s.equalsSource("t")
}

func TestWhatCannotBeCopiedAgainStopsItsTable(t *testing.T) {
	s := on(t, connection.Postgres)
	alter := func(how string) string {
		return `do $$ begin execute format('alter publication %s ` + how + `', ` + publication + `); end $$;`
	}
	changes := map[string]change{
		"inherited": {plainTable, `create table @_child () inherits (@)`},
		"swapped":   {plainTable, `create table @_new (like @ including all); alter table @ rename to @_old; alter table @_new rename to @`},
		"taken":     {plainTable, alter(`drop table @`)},
		"filtered":  {plainTable, alter(`drop table @`) + alter(`add table @ where (id > 1)`)},
		"traded": {`create table @ (id int primary key, a int, b int)`, `alter table @ rename a to x; alter table @ rename b to a; alter table @ rename x to b;
			insert into @ values (1, 2, 3); alter table @ rename a to x; alter table @ rename b to a; alter table @ rename x to b`},
		"ungenerated": {`create table @ (id int primary key, twice int generated always as (id * 2) stored)`, `alter table @ drop twice; insert into @ values (1)`},
		"identified": {
			partedTable + `alter table @_low alter n set not null; create unique index @_n on @_low (n)`,
			`alter table @_low replica identity using index @_n;; update @ set id = 5 where id = 1;; alter table @_low replica identity default`,
		},
		"referred": {partedTable, `drop table @_low`},
		"host":     {partedTable, `alter table @ attach partition guest default`},
		"guest":    {`create table @ (id int primary key, n int)`, `select`},
	}
	if strings.HasPrefix(pipelinetest.Rows(t, s.source.DB, `show server_version_num`)[0], "14") { // it has no row filters
		delete(changes, "filtered")
	}
	s.copyAndChange("", changes)
	s.exec(`create table notes (id int references p.referred on delete cascade); insert into notes values (11)`)
	s.run(3)
	reasons := map[string]string{
		"inherited": "other tables inherit", "swapped": "another table has taken its name", "taken": "taken out of the publication",
		"filtered": "only some of its rows", "traded": "renamed", "ungenerated": "twice has been dropped", "identified": "replica identity of its partition",
		"referred": "public.notes", "guest": "it is a partition of host",
	}
	for _, table := range s.status().Tables {
		assert.Equal(t, table.To != "host", table.State == pipeline.Stopped, table.To)
		assert.Contains(t, table.Detail, reasons[table.To])
	}
	s.has(`table notes`, "11")
}

func TestIncrementalKeepsTheRowsThatItHasRight(t *testing.T) {
	s := on(t, connection.Postgres)
	s.copyAndChange("mode: incremental, ", map[string]change{
		"widened":   {partedTable, `insert into @ values (3, 3);;` + attachFilled + `alter table @ add x int default 7`},
		"truncated": {partedTable, `truncate @;; insert into @ values (3, 3)`},
		"converted": {plainTable, `insert into @ values (3, 3);; alter table @ alter n type numeric(9,2) using n * 100`},
	})
	s.says(3, "converted has stopped: its column n has been rewritten, and the mode incremental")
	assert.Equal(t, 1, s.status().Stopped())
	s.has(`table p.widened`, "3|3|7", "21|4|7")
	s.equalsSource("truncated")
}

func TestAContinuousPipelineFindsWhatTheLogDoesNotTell(t *testing.T) {
	s := on(t, connection.Postgres)
	s.execOn("parted", partedTable)
	s.execOn("moods", enumTable)
	s.define(`continuous: true, tables: [{from: parted}, {from: moods}]`)
	s.Start("up", "--listen", "127.0.0.1:0")
	s.source.Exec(`insert into parted values (3, 3)`)
	testbed.UntilSQL(t, s.DB, `select count(*) = 2 from sluice.pipeline_table where state = 'following'`)
	s.execOn("parted", `drop table @_low; alter type moods_mood rename value 'sad' to 'blue';;`+newPartition+`; insert into @ values (21, 4)`)
	testbed.UntilSQL(t, s.DB, `select array(select id from p.parted order by 1) = '{11, 21}' and exists (select from p.moods where one = 'blue')`)
	s.has(`select count(*) from sluice.task_attempt where error <> ''`, "0")
}

func TestPartitionsAreFollowedOnlyByThePrimaryKey(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(`create table coded (id int primary key, code text not null) partition by range (id); create table coded_1 partition of coded default;
		create unique index codes on coded_1 (code); alter table coded_1 replica identity using index codes;
		create table indexed (id int not null, n int) partition by range (id); create unique index ids on indexed (id);
		create table indexed_1 partition of indexed for values from (0) to (10); alter table indexed replica identity using index ids;
		alter table indexed_1 replica identity using index indexed_1_id_idx`)
	s.define(`tables: [{from: coded}]`)
	s.says(1, "the replica identity of coded_1 lacks the key (id)", "ALTER TABLE coded_1 REPLICA IDENTITY DEFAULT")
	s.define(`tables: [{from: indexed}]`)
	s.says(1, `ALTER TABLE indexed ADD PRIMARY KEY ("id")`)
	s.untouched()

	s.source.Exec(`alter table indexed add primary key (id); alter table coded_1 replica identity default`)
	s.define(`tables: [{from: coded}, {from: indexed}]`)
	s.run(0)
	s.source.Exec(`create table indexed_2 partition of indexed default`)
	s.source.Exec(`insert into indexed values (1, 1), (11, 1), (12, 1); update indexed set n = 2; delete from indexed where id = 11`)
	s.run(0)
	s.equalsSource("indexed")
}
