package engine

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestADeadWorkersTaskRunsAgain(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id := b.enqueue("a", noRetry)
	b.claimAndDie(id)
	expired, err := b.expire(t.Context())
	require.NoError(t, err)
	assert.Zero(t, expired, "its lease still lasts")

	b.lapse()
	b.work()
	assert.Equal(t, models.Finished, b.ended(id).Status)
	assert.Equal(t, "interrupted finished", b.history(id))
	assert.Contains(t, b.attempts(id)[0].Error, "its lease ran out")
}

func TestARunningTaskRenewsItsLeaseAndSavesItsLog(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		task.Log().Info(`a "line", {with} \ ? ' signs`)
		return task.Finish(ctx, func(context.Context, worker.Tx) error { g.pass(); return nil })
	})
	b.work()
	id := b.enqueue("")
	g.await()
	b.until(`select log is not null from sluice.task_attempt`)
	assert.Contains(t, b.attempts(id)[0].Log, `msg="a \"line\", {with} \\ ? ' signs"`)
	b.exec(`update sluice.task_attempt set lease_datetime = now() + ?::interval`, interval(b.Lease/2))
	b.until(`select lease_datetime > now() + ?::interval from sluice.task_attempt`, interval(b.Lease*3/4))
	g.open()
	b.ended(id)
	assert.Equal(t, "finished", b.history(id))
}

func TestALostLeaseStopsTheHandler(t *testing.T) {
	t.Parallel()
	g, cause := newGate(t), make(chan error, 1)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error {
		defer func() { cause <- context.Cause(ctx) }()
		return g.passUnlessStopped(ctx)
	})
	r, id := b.silent(), b.enqueue("")
	go r.take(t.Context(), id)
	g.await()
	b.expireAll()
	defer r.leases.disconnect()
	require.NoError(t, r.leases.runOnce(t.Context()))
	require.ErrorIs(t, testbed.Receive(t, cause), errLeaseLost)
}

// frozenRows is a source for COPY that stops after it has sent some rows.
func frozenRows(g *gate) pgx.CopyFromSource {
	return pgx.CopyFromSlice(200, func(i int) ([]any, error) {
		if i == 199 {
			g.pass()
		}
		return []any{strings.Repeat("x", 1000)}, nil
	})
}

func TestAFrozenWorkerBlocksNobodyAndWritesNothing(t *testing.T) {
	t.Parallel()
	for name, freeze := range map[string]func(context.Context, *pgx.Conn, *gate) error{
		"idle": func(_ context.Context, _ *pgx.Conn, g *gate) error { g.pass(); return nil },
		"COPY": func(ctx context.Context, conn *pgx.Conn, g *gate) error {
			_, err := conn.CopyFrom(ctx, pgx.Identifier{"effect"}, []string{"what"}, frozenRows(g))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGate(t)
			b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
				return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
					// These are also the locks that expire needs.
					_, err := tx.ExecContext(ctx, `lock table effect; select from sluice.run, sluice.task for update; insert into effect values (?)`,
						strconv.Itoa(task.Attempt()))
					if err != nil || task.Attempt() > 1 {
						return err
					}
					return tx.Pgx(func(conn *pgx.Conn) error { return freeze(ctx, conn, g) })
				})
			})
			run := b.start("", "a")
			frozen := b.deliverAside(b.idOf("a"))
			g.await()
			b.lapse()
			b.work()
			b.until(`select status = 'succeeded' from sluice.run`)

			g.open()
			testbed.Receive(t, frozen)
			assert.Equal(t, []string{"2"}, b.effects())
			assert.Equal(t, models.Tally{Total: 1, OK: 1}, b.run(run).Tasks)
			assert.Equal(t, "interrupted finished", b.history(b.idOf("a")))
		})
	}
}

// A claim or a dispatch commits only once its reply is sent, and a long reply waits for its reader.
func TestAWorkerFrozenInALongReplyBlocksNobody(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id := b.enqueue("a")
	unread, err := b.db.QueryContext(t.Context(), `
		with sent as (update sluice.task set dispatch = 9 returning id) select repeat(id, 1000) from sent, generate_series(1, 1000)`)
	require.NoError(t, err)
	defer unread.Close()

	impatient := b.peer()
	impatient.Lease = time.Millisecond
	done := b.deliverAside(id)
	b.untilBlocked(1)
	testbed.Until(t, "the task is done", func() bool {
		_, err := impatient.expire(t.Context())
		return err == nil && b.task(id).Status == models.Finished
	})
	testbed.Receive(t, done)
	assert.Equal(t, 1, b.task(id).Dispatch)
	require.NoError(t, unread.Err())
}

func TestALockedTaskHoldsUpNoOtherExpiry(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	locked, free := b.enqueue("locked"), b.enqueue("free")
	b.claimAndDie(locked, free)
	b.lapse()
	inTx(b, func(ctx context.Context, tx *Tx) (int, error) {
		testbed.Exec(t, tx, `select from sluice.task where id = ? for update`, locked)
		_, err := b.expire(ctx)
		require.Error(t, err)
		return 0, nil
	})
	assert.Equal(t, models.Ready, b.task(free).Status)
}
