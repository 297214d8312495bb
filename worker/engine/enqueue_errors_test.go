package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// enqueueBlocked starts an enqueue that waits in PostgreSQL until release is called.
func (b *bed) enqueueBlocked(ctx context.Context, block string) (failure <-chan error, release func()) {
	blocker, err := b.db.BeginTx(b.t.Context(), nil)
	require.NoError(b.t, err)
	testbed.Exec(b.t, blocker, block)
	done := make(chan error, 1)
	go func() {
		_, err := b.Enqueue(ctx, job.Request("a"))
		done <- err
	}()
	b.untilBlocked(1)
	return done, func() { require.NoError(b.t, blocker.Rollback()) }
}

func TestAnEnqueueWhoseContextEndsAgreesWithTheDatabase(t *testing.T) {
	t.Parallel()
	b := newBed(t, nil)
	// The trigger stands for a cancel that arrives too late to stop the commit.
	b.exec(`
		create function late() returns trigger language plpgsql as $$
		begin
			perform pg_advisory_xact_lock(1);
			return new;
		exception when query_canceled then
			return new;
		end $$;
		create trigger late before insert on sluice.task for each row execute function late()`)
	for block, made := range map[string]int{`lock sluice.task`: 0, `select pg_advisory_xact_lock(1)`: 1} {
		before := b.count(`sluice.task`)
		ctx, cancel := context.WithCancel(t.Context())
		failure, release := b.enqueueBlocked(ctx, block)
		cancel()
		if err := testbed.Receive(t, failure); made == 0 {
			require.ErrorIs(t, err, context.Canceled)
			require.NotErrorIs(t, err, ErrUnconfirmed)
		} else {
			require.NoError(t, err)
		}
		release()
		assert.Equal(t, before+made, b.count(`sluice.task`), block)
	}
}

func TestAnEnqueueWhoseConnectionBreaksMakesOneTask(t *testing.T) {
	t.Parallel()
	b := newBed(t, nil)
	failure, release := b.enqueueBlocked(t.Context(), `lock sluice.task`)
	b.exec(`select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`)
	release()

	require.NoError(t, testbed.Receive(t, failure))
	assert.Equal(t, 1, b.count(`sluice.task`))
}
