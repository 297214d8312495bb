package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestAContinuousTaskHoldsNoSlotAndItsChildIsAnOrdinaryTask(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		if arg == "child" {
			return nil
		}
		if err := task.Checkpoint(ctx, 1, write(arg, "child")); err != nil {
			return err
		}
		return g.passUnlessStopped(ctx)
	})
	b.Concurrency, b.Grace = 1, 2*testbed.Patience
	request := RunRequest{Resource: "test/run", Trigger: models.Manual, Continuous: true, Tasks: []worker.Request{job.Request("endless")}}
	inTx(b, func(ctx context.Context, tx *Tx) (*models.Run, error) { return tx.StartRun(ctx, request) })
	stop := b.work()
	g.await()
	assert.Equal(t, DefaultTimeout.Milliseconds(), b.ended(b.idOf("child")).TimeoutMS)
	stop()
	assert.Equal(t, "released", b.history(b.idOf("endless")), "without the grace")
}
