package engine

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestATaskThatKillsItsWorkersTakesNoOtherDown(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	killer, neighbour := b.enqueue("killer", worker.WithRetry(worker.Retry{Max: 1})), b.enqueue("neighbour", noRetry)
	for range suspectInterruptions {
		b.claimAndDie(killer, neighbour)
		b.expireAll()
	}
	_, err := b.silent().claimAs(t.Context(), killer, "token", false)
	require.ErrorIs(t, err, sql.ErrNoRows, "a suspect is not claimed beside others")

	for _, status := range []models.Status{models.Error, models.FinishedButError} {
		b.hasten(killer)
		b.claimAndDie(killer)
		b.expireAll()
		assert.Equal(t, status, b.task(killer).Status)
	}
	assert.Equal(t, models.Finished, b.deliver(neighbour).Status)
	assert.Equal(t, "interrupted interrupted finished", b.history(neighbour))
}

// suspectBehindALongTask gives a worker a task that stays at long, and then a suspect, which has to wait for it.
func suspectBehindALongTask(t *testing.T, long, alone *gate) (b *bed, r *runner, suspect string) {
	b = newBed(t, func(_ context.Context, _ worker.Task, arg string) error {
		if g := map[string]*gate{"long": long, "suspect": alone}[arg]; g != nil {
			g.pass()
		}
		return nil
	})
	r, suspect = b.silent(), b.enqueue("suspect")
	b.exec(`update sluice.task set interruptions = ?`, suspectInterruptions)
	go r.take(t.Context(), b.enqueue("long"))
	long.await()
	go r.take(t.Context(), suspect)
	testbed.Until(t, "the suspect waits for the whole worker", func() bool { return !r.slots.TryAcquire(0) })
	return b, r, suspect
}

func TestASuspectRunsAlone(t *testing.T) {
	t.Parallel()
	long, alone := newGate(t), newGate(t)
	b, r, suspect := suspectBehindALongTask(t, long, alone)
	next := b.enqueue("next")
	go r.take(t.Context(), next)
	long.open()
	alone.await()
	alone.open()
	b.ended(next)
	assert.Equal(t, models.Finished, b.task(suspect).Status)
	assert.Zero(t, b.count(`sluice.task_attempt a, sluice.task_attempt b
		where a.id < b.id and (a.start_datetime, a.end_datetime) overlaps (b.start_datetime, b.end_datetime)`))
}

func TestAWorkerStopsWaitingForASuspectThatRanElsewhere(t *testing.T) {
	t.Parallel()
	b, r, suspect := suspectBehindALongTask(t, newGate(t), nil)
	assert.Equal(t, models.Finished, b.deliver(suspect).Status)
	next := b.enqueue("next")
	go r.take(t.Context(), next)
	assert.Equal(t, models.Finished, b.ended(next).Status)
}
