package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// windDownAfterCancel runs a task whose run is cancelled just before handle is called.
func windDownAfterCancel(t *testing.T, handle func(context.Context, worker.Task, WindDown)) (effects []string, tasks models.Tally) {
	t.Helper()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		until, release := WindDownOf(ctx, task)
		defer release()
		g.pass()
		handle(ctx, task, until)
		return ctx.Err()
	})
	run := b.start("", "caller")
	done := b.deliverAside(b.idOf("caller"))
	g.await()
	b.cancelRun(run)
	g.open()
	<-done
	assert.Equal(t, models.RunCancelled, b.run(run).Status)
	return b.effects(), b.run(run).Tasks
}

func TestRecordCommitsAfterACancelAndStartsNoTask(t *testing.T) {
	t.Parallel()
	effects, tasks := windDownAfterCancel(t, func(ctx context.Context, task worker.Task, until WindDown) {
		assert.NoError(t, Record(until.Recording, task, 1, write("answered", "child"))) //nolint:testifylint // this runs in the handler's goroutine
		assert.ErrorIs(t, context.Cause(ctx), errCancelled)                             //nolint:testifylint // this runs in the handler's goroutine
		assert.Error(t, until.Starting.Err())                                           //nolint:testifylint // this runs in the handler's goroutine
		assert.NoError(t, until.Calling.Err())
	})
	assert.Equal(t, []string{"answered"}, effects)
	assert.Equal(t, models.Tally{Total: 2, Cancelled: 2}, tasks)
}

func TestShutdownShortensTheGraceOfACancelledAttemptsCalls(t *testing.T) {
	t.Parallel()
	effects, _ := windDownAfterCancel(t, func(_ context.Context, task worker.Task, until WindDown) {
		assert.NoError(t, Record(until.Recording, task, 1, nil)) //nolint:testifylint // this runs in the handler's goroutine
		task.(*attempt).runner.endGrace(errShutdown)             //nolint:errcheck // a handler is given no other
		<-until.Calling.Done()
		assert.ErrorIs(t, context.Cause(until.Calling), errShutdown) //nolint:testifylint // this runs in the handler's goroutine
		assert.NoError(t, Record(until.Recording, task, 2, write("answered")))
	})
	assert.Equal(t, []string{"answered"}, effects)
}
