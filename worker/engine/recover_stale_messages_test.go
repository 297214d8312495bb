package engine

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// backlog starts a run of so many tasks, and sends all their messages.
func (b *bed) backlog(tasks int) (runID string) {
	b.sendTimeout = testbed.Patience
	runID = b.start("", make([]string, tasks)...)
	for sent := 1; sent > 0; {
		sent = b.dispatch()
	}
	return runID
}

// storedMessages counts the messages of the queue of jobs, whether or not a list has them.
func (b *bed) storedMessages() int {
	keys, err := b.client().Keys(b.t.Context(), redisKey("job", "t:*")).Result()
	require.NoError(b.t, err)
	return len(keys)
}

func TestACancelRemovesItsMessagesAndNoOthers(t *testing.T) {
	t.Parallel()
	for _, tasks := range []int{1, maxRemovedByID, maxRemovedByID + 1, 2*purgePageSize + 7} {
		t.Run(strconv.Itoa(tasks), func(t *testing.T) {
			t.Parallel()
			b := newBed(t, record)
			b.backlog(150)
			kept := b.pending()
			run := b.backlog(tasks)
			kept = append(kept, b.enqueue("behind")+"-1")
			require.Len(t, b.pending(), len(kept)+tasks)
			require.NoError(t, b.redis.Do(t.Context(), "config", "set", "maxmemory", 1).Err(), "a cancel is a way to empty a full Redis")

			require.Equal(t, tasks, b.cancelRun(run))
			assert.Equal(t, kept, b.pending())
			assert.Equal(t, len(kept), b.storedMessages())
		})
	}
}

func TestACancelThatIsRolledBackRemovesNoMessage(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	run := b.backlog(2)
	require.Error(t, inTx(b, func(ctx context.Context, tx *Tx) (error, error) {
		return tx.Try(ctx, func() error {
			_, err := tx.CancelRun(ctx, run)
			return errors.Join(err, errors.New("rolled back"))
		})
	}))
	assert.Len(t, b.pending(), 2)
}

func TestAWorkerPurgesTheStaleMessagesThatACancelLeft(t *testing.T) {
	t.Parallel()
	const stale = 3 * purgePageSize
	b := newBed(t, record)
	run := b.backlog(stale)
	require.NoError(t, b.redis.Do(t.Context(), "acl", "setuser", "default", "-llen").Err())
	b.cancelRun(run)
	require.NoError(t, b.redis.Do(t.Context(), "acl", "setuser", "default", "+llen").Err())
	require.Len(t, b.pending(), stale)

	id := b.enqueue("behind")
	b.work()
	task := b.ended(id)
	assert.Equal(t, models.Finished, task.Status)
	assert.Equal(t, 1, task.Dispatch, "its own message was kept")
	assert.Less(t, b.calls("rpoplpush"), stale/2, "most were never delivered")
}
