package action_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/actions/actiontest"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/testbed"
)

func newSQL(t *testing.T, schema string) (actions.Action, *bun.DB) {
	t.Helper()
	url := testbed.DatabaseURL(t)
	connections := &connection.Service{DB: testbed.Open(t, url), DatabaseURL: url}
	t.Cleanup(connections.Close)
	testbed.Exec(t, connections.DB, schema)
	return action.SQL(connections), connections.DB
}

func statement(t *testing.T, sql actions.Action, text string) actions.Caller {
	t.Helper()
	with, err := json.Marshal(map[string]string{"sql": text})
	require.NoError(t, err)
	caller, err := sql.Configure(with)
	require.NoError(t, err)
	return caller
}

func TestSQLConforms(t *testing.T) {
	t.Parallel()
	actiontest.Run(t, func(t *testing.T) actiontest.Subject {
		sql, db := newSQL(t, `create table sent (id text primary key, key text, note text, record json)`)
		return actiontest.Subject{
			Action: sql, With: `{"sql": "insert into sent values (:id, :key, :record.note, :record) on conflict do nothing"}`,
			Effect:  func(d *actions.Delivery) string { return d.Key + d.Key + string(d.Record) },
			Effects: func() []string { return testbed.Value[[]string](t, db, `select key || note || record from sent`) },
			Stall: func() {
				tx, err := db.BeginTx(t.Context(), nil)
				require.NoError(t, err)
				testbed.Exec(t, tx, `lock sent`)
			},
		}
	})
}

func TestValuesTakeTheTypeOfTheirPlace(t *testing.T) {
	t.Parallel()
	sql, db := newSQL(t, `create table sent (n int, key text, big int8, none text, blank text, at timestamptz, list jsonb, flag bool)`)
	batch := one()
	batch.Ext = []byte(`{"blank": "", "list": [1, "a"], "flag": true}`)
	require.NoError(t, statement(t, sql, `insert into sent values (:key, :key, :record.big, :record.none, :ext.blank, :timestamp, :ext.list, :ext.flag)`).
		Call(t.Context(), batch))
	require.NoError(t, batch.Deliveries[0].Err)
	assert.Equal(t, "INSERT 0 1", batch.Deliveries[0].Reply)
	assert.Equal(t, 1, testbed.Value[int](t, db, `
		select count(*) from sent where sent is not distinct from (1, '1', 9007199254740993, null, '', '2025-03-01 09:00Z', '[1, "a"]', true)::sent`))
}

func TestEachMemberOfABatchHasItsOwnOutcome(t *testing.T) {
	t.Parallel()
	sql, _ := newSQL(t, `
		create table sent (n int check (n > 1));
		create function busy() returns int language plpgsql as 'begin raise deadlock_detected; end'`)
	for text, want := range map[string][2]string{
		`insert into sent values (:sequence)`: {"permanent: .*check constraint", "delivered"},
		`select :key::int`:                    {"delivered", "permanent: .*invalid input"},
		`select :record.nope`:                 {"permanent: .*has no nope", "permanent"},
		`select busy()`:                       {"retry: .*deadlock", "retry"},
		`selec 1`:                             {"broken: .*syntax error", "broken"},
		`select from sluice.task`:             {"broken: .*permission denied", "broken"},
		`delete from job`:                     {"broken: .*permission denied", "broken"},

		`select set_config('role', 'sluice', true), query_to_xml('table sluice.task', true, true, '')`: {"broken: .*permission denied", "broken"},
		`select pg_terminate_backend(pg_backend_pid())`:                                                {"retry", "retry"},
	} {
		batch := actiontest.Batch(actiontest.Deliveries()[:2]...)
		require.NoError(t, statement(t, sql, text).Call(t.Context(), batch))
		for i, delivery := range batch.Deliveries {
			assert.Regexp(t, "^"+want[i], verdict(delivery.Err), text)
		}
	}
}

func TestAStatementThatTimesOutIsCancelledAndTriedAgain(t *testing.T) {
	t.Parallel()
	sql, db := newSQL(t, `create table sent (n text)`)
	caller, batch, returned := statement(t, sql, `insert into sent select pg_sleep(3600)::text`), one(), make(chan error, 1)
	ctx, timeOut := context.WithCancel(t.Context())
	defer timeOut()
	go func() { returned <- caller.Call(ctx, batch) }()
	const sleeping = `exists (select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep')`
	testbed.UntilSQL(t, db, `select `+sleeping)
	timeOut()
	require.NoError(t, testbed.Receive(t, returned))
	assert.Regexp(t, "^retry", verdict(batch.Deliveries[0].Err))
	testbed.UntilSQL(t, db, `select not `+sleeping)
}

func TestACallDoesNotWaitPastItsEndForAnotherToConnect(t *testing.T) {
	t.Parallel()
	sql, db := newSQL(t, `select`)
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, tx, `select pg_advisory_xact_lock(hashtext('sluice rights'))`)
	caller, first, second := statement(t, sql, `select 1`), make(chan error, 1), make(chan error, 1)
	go func() { first <- caller.Call(t.Context(), one()) }()
	testbed.UntilSQL(t, db, `select exists (select from pg_stat_activity where datname = current_database() and wait_event = 'advisory')`)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	go func() { second <- caller.Call(ended, one()) }()
	require.ErrorIs(t, testbed.Receive(t, second), context.Canceled)
	require.NoError(t, tx.Commit())
	require.NoError(t, testbed.Receive(t, first))
}
