package pipeline_test

import (
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

const leads = `create table leads (id int primary key, name varchar(20)); insert into leads values (1, 'a'), (2, 'b'), (3, 'c');`

func TestARunCopiesAndThenAppliesTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.source.Exec(leads)
		s.define(`tables: [{from: leads}]`)
		assert.Equal(t, models.Counters{"read": 3, "inserted": 3, "bytes": 12}, s.run(0))
		s.has(`table p.leads`, "1|a", "2|b", "3|c")

		s.source.Exec(`insert into leads values (4, ''), (5, null); update leads set name = 'B' where id = 2; update leads set id = 9 where id = 1;
			delete from leads where id = 3`)
		counters := s.run(0)
		delete(counters, "bytes")
		assert.Equal(t, models.Counters{"read": 5, "inserted": 2, "updated": 2, "deleted": 1}, counters)
		s.has(`table p.leads`, "9|a", "2|B", "4|", "5|NULL")
		assert.Empty(t, s.run(0))

		s.source.Exec(`insert into leads values (6, 'gone'); truncate leads; insert into leads values (7, 'g')`)
		s.run(0)
		s.has(`table p.leads`, "7|g")

		status := s.status()
		require.Len(t, status.Tables, 1)
		assert.Equal(t, pipeline.Following, status.Tables[0].State)
		assert.EqualValues(t, 7, status.Inserted)
		assert.NotNil(t, status.Lag)
		assert.Regexp(t, `leads +leads +following +10 +7 +2 +1 +0 +0`, s.Run(0, "pipeline", "show", "pipeline/p").Stdout)
		assert.Regexp(t, `p +crm +succeeded +1 +0 +10`, s.Run(0, "pipeline", "list").Stdout)
	})
}

func TestWaitingForAContinuousRunSaysThatItHasNoEnd(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads)
	s.Apply(0, `{kind: Pipeline, name: p, spec: {source: crm, tables: [{from: leads}], continuous: true}}`)
	assert.Contains(t, s.Start("run", "pipeline/p").Logged("pipeline/p is continuous"), "has no end")
}

func TestTheTargetEndsEqualThoughWorkersAreKilledAndFrozen(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.Site = s.With("SLUICE_LEASE=1s")
		items := pipelinetest.NewItems(s.source, 60_000)
		stop, random := items.Churn(7, 5*time.Millisecond), rand.New(rand.NewPCG(7, 7))
		s.Apply(0, `{kind: Pipeline, name: p, spec: {source: crm, tables: [{from: items}], continuous: true, policy: {retry: {max: 100, delay: 50ms}}}}`)
		s.Run(0, "run", "pipeline/p", "--detach")
		revision := func() (n int) {
			_ = s.DB.NewRaw(`select max(revision) from p.sluice_savepoint`).Scan(t.Context(), &n) // it may not be there yet
			return n
		}
		defer func() {
			t.Log(strings.Join(pipelinetest.Rows(t, s.DB.DB, `select number, start_datetime, end_datetime, result, error, log from sluice.task_attempt`), "\n"))
		}()
		var frozen *testbed.Process
		for round := range 6 {
			// The first faults come in the snapshot, after a range or two.
			worker, wanted := s.Subprocess().Start("worker"), revision()+2+random.IntN(2+20*(round/3))
			testbed.Until(t, "the worker has committed", func() bool { return revision() >= wanted })
			if round == 0 {
				worker.Signal(syscall.SIGSTOP)
				require.Less(t, testbed.Value[int](t, s.DB, `select count(*) from p.items`), 59_000, "the snapshot was over too soon")
			}
			if frozen != nil {
				frozen.Signal(syscall.SIGCONT)
				frozen.Signal(syscall.SIGTERM)
				frozen.Wait()
			}
			if frozen = nil; round%2 == 0 {
				worker.Signal(syscall.SIGSTOP)
				frozen = worker
			} else {
				worker.Signal(syscall.SIGKILL)
			}
		}
		stop()
		s.Start("worker")
		items.AwaitCopy(s.DB.DB, "p.items")
		assert.GreaterOrEqual(t, testbed.Value[int](t, s.DB, `select count(*) from sluice.task_attempt where result = 'interrupted'`), 5)
	})
}

func TestAContinuousPipelineIsKeptRunning(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.source.Exec(leads + `create table more (id int primary key); insert into more values (1)`)
		s.define(`tables: [{from: leads}], schedule: {continuous: true}`)
		up := s.With("SLUICE_CONCURRENCY=1", "SLUICE_SHUTDOWN_GRACE=1h").Start("up", "--listen", "127.0.0.1:0")
		testbed.UntilSQL(t, s.DB, `select count(*) = 3 from p.leads`)
		s.source.Exec(`insert into leads values (4, 'd')`)
		testbed.UntilSQL(t, s.DB, `select count(*) = 4 from p.leads`)

		s.Apply(0, `{kind: Script, name: other, spec: {sql: "select count(*) from p.leads"}}`)
		s.Run(0, "run", "script/other") // the only slot is not taken for good

		s.define(`tables: [{from: leads}, {from: more}], continuous: true`)
		testbed.UntilSQL(t, s.DB, `select count(*) = 1 from p.more`)
		s.exec(`delete from p.leads`)
		s.Run(0, "pipeline", "resync", "p", "--table", "leads")
		s.source.Exec(`insert into leads values (5, 'e')`)
		testbed.UntilSQL(t, s.DB, `select count(*) = 5 from p.leads`)

		s.Run(0, "pause", "pipeline/p")
		testbed.UntilSQL(t, s.DB, `select bool_and(status = 'succeeded') from sluice.run`)
		s.source.Exec(`delete from leads`)
		s.Run(0, "resume", "pipeline/p")
		testbed.UntilSQL(t, s.DB, `select count(*) = 0 from p.leads`)
		s.has(`select distinct timeout_ms from sluice.task where status = 'RUNNING'`, "0")

		up.Signal(syscall.SIGTERM) // it waits out no grace
		assert.Zero(t, up.Wait().Status)
		s.has(`select count(*) from sluice.task where status = 'READY'`, "1")
	})
}

func TestAnIdlePipelineHoldsBackNoWALAndDeletingDropsItsSlot(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads + `create table other (x text)`)
	source := testbed.Open(t, s.source.URL)
	const slot = ` from pg_replication_slots where database = current_database()`
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	s.source.Exec(`insert into other select repeat('x', 1000) from generate_series(1, 20000)`)
	assert.Regexp(t, `warning +pipeline p +the slot sluice_p_\w+ holds back \d+ MB of WAL`, s.Run(3, "doctor").Stdout)

	s.define(`tables: [{from: leads}], continuous: true`)
	s.Start("up", "--listen", "127.0.0.1:0")
	written := testbed.Value[string](t, source, `select pg_current_wal_lsn()`)
	testbed.UntilSQL(t, source, `select confirmed_flush_lsn >= ?`+slot, written)
	testbed.Until(t, "the slot lets go of the WAL", func() bool {
		s.source.Exec(`checkpoint`) // a slot moves on at the places that these mark
		return testbed.Value[bool](t, source, `select restart_lsn >= ?`+slot, written)
	})

	s.Run(0, "delete", "pipeline/p")
	assert.Zero(t, testbed.Value[int](t, source, `select count(*) + (select count(*) from pg_publication)`+slot))
	s.has(`select count(*) from p.leads`, "3")

	s.source.Exec(`delete from leads where id = 1`)
	s.Run(0, "restore", "pipeline/p")
	testbed.UntilSQL(t, s.DB, `select count(*) = 2 from p.leads`)
}

func TestATransactionThatWasOpenWhenATableWasAddedIsNotLost(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads + `create table late (id int primary key)`)
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	open, err := s.source.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = open.ExecContext(t.Context(), `insert into late values (1)`)
	require.NoError(t, err)

	s.define(`tables: [{from: leads}, {from: late}]`)
	running := s.Start("run", "pipeline/p")
	testbed.UntilSQL(t, testbed.Open(t, s.source.URL), `select count(*) = 2 from pg_publication_tables`)
	require.NoError(t, open.Commit())
	assert.Zero(t, running.Wait().Status)
	s.source.Exec(`insert into late values (2)`)
	s.run(0)
	s.has(`table p.late`, "1", "2")
}

func TestManyInsertsArriveAlsoWhereTheTargetHasSomeOfThem(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		s.source.Exec(leads)
		s.define(`tables: [{from: leads}]`)
		s.run(0)
		insert := func(from string) {
			s.source.Exec(`insert into leads select seq + ` + from + `, 'a\tb' from ` + s.source.Series(200))
		}
		insert("100")
		s.run(0)
		s.exec(`insert into p.leads values (1050, 'in the way')`)
		insert("1000")
		s.run(0)
		s.has(`select count(*), count(distinct name) from p.leads where id > 100`, "400|1")
	})
}

func TestACopyGivesWayToAStatementThatWaitsForItsTables(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads)
	s.execOn("parted", partedTable)
	s.exec(`create schema p; create table p.leads (id int primary key, name text)`)
	slow, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = slow.ExecContext(t.Context(), `lock table p.leads in share mode`)
	require.NoError(t, err)
	s.define(`tables: [{from: leads}, {from: parted}]`)
	running := s.Start("run", "pipeline/p")
	testbed.UntilSQL(t, s.DB, `select exists (select from pg_locks where not granted and relation = 'p.leads'::regclass)`)

	s.source.Exec(`set local lock_timeout = '30s'; drop table parted_low`)
	require.NoError(t, slow.Rollback())
	assert.Zero(t, running.Wait().Status)
	s.equalsSource("leads")
	s.equalsSource("parted")
}

func TestAPipelineDoesNotDeadlockWithTheSourcesDDL(t *testing.T) {
	s := on(t, connection.Postgres)
	s.execOn("parted", partedTable)
	s.define(`mode: full, tables: [{from: parted}]`)
	migration, err := s.source.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = migration.ExecContext(t.Context(), `truncate parted_high`)
	require.NoError(t, err)
	running := s.Start("run", "pipeline/p")
	testbed.UntilSQL(t, testbed.Open(t, s.source.URL), `select exists (select from pg_locks where not granted and relation = 'parted_high'::regclass)`)

	_, err = migration.ExecContext(t.Context(), `truncate parted_low; insert into parted values (3, 3)`)
	require.NoError(t, err)
	require.NoError(t, migration.Commit())
	assert.Zero(t, running.Wait().Status)
	s.has(`table p.parted`, "3|3")
}

func TestASourceWhoseLogEndsBeforeTheSavepointIsRefused(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads)
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	s.exec(`update p.sluice_savepoint set state = state::jsonb || '{"position": 1000000000000000}' where feed = ''`)
	s.says(1, "its log ends before the savepoint", "`sluice pipeline resync`")
}
