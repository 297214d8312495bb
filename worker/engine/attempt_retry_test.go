package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestAFailureIsRetriedWithBackoff(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(_ context.Context, task worker.Task, _ string) error {
		task.Log().Info("trying", "n", task.Attempt())
		return fmt.Errorf("failure %d", task.Attempt())
	})
	id := b.enqueue("")
	for _, wait := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		task := b.deliver(id)
		assert.Equal(t, models.Error, task.Status)
		assert.Equal(t, wait, task.Due.Sub(task.Updated).Round(time.Second))
		b.hasten(id)
	}
	task := b.deliver(id)
	assert.Equal(t, models.FinishedButError, task.Status)
	assert.Equal(t, models.Failed, task.Outcome)
	assert.Equal(t, "failure 4", task.Error)
	require.Equal(t, "failed failed failed failed", b.history(id))
	for i, attempt := range b.attempts(id) {
		assert.Equal(t, fmt.Sprint("failure ", i+1), attempt.Error)
		assert.Contains(t, attempt.Log, fmt.Sprint("msg=trying n=", i+1))
		assert.Contains(t, attempt.Worker, strconv.Itoa(os.Getpid()))
	}
	assert.Equal(t, maxBackoff, Backoff(worker.Retry{}, MaxRetries))
}

func TestARetryWaitsItsDelayUnlessRetriedNow(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(_ context.Context, task worker.Task, _ string) error {
		if task.Attempt() == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	b.work()
	id := b.enqueue("", worker.WithRetry(worker.Retry{Max: 1, Delay: time.Hour}))
	b.until(`select status = 'ERROR' and due_datetime > now() + interval '55 min' from sluice.task`)
	hasten := func(ctx context.Context, tx *Tx) (bool, error) { return tx.RetryNow(ctx, id) }
	assert.True(t, inTx(b, hasten))
	assert.Empty(t, b.ended(id).Error)
	assert.Equal(t, "failed finished", b.history(id))
	assert.False(t, inTx(b, hasten))
}

func TestHowAnAttemptFails(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		switch arg {
		case "panic":
			panic("boom")
		case "exit":
			runtime.Goexit()
		case "nil error":
			return (*os.PathError)(nil)
		case "partial":
			return task.Checkpoint(ctx, 1, func(_ context.Context, tx worker.Tx) error { tx.Partial("x"); return nil })
		case "state":
			return task.Checkpoint(ctx, math.NaN(), nil)
		}
		return fmt.Errorf("wrapped: %w", worker.Permanent(errors.New("hopeless")))
	})
	for _, c := range []struct {
		args   any
		status models.Status
		reason string
	}{
		{"panic", models.Error, `(?s)^panic: boom.*attempt_retry_test\.go`},
		{"exit", models.Error, "goroutine exited"},
		{"nil error", models.Error, "^panic: .*nil pointer"},
		{"partial", models.FinishedButError, "only Finish can"},
		{"state", models.FinishedButError, "not JSON"},
		{nil, models.FinishedButError, "^wrapped: hopeless$"},
		{42, models.FinishedButError, "the arguments do not fit job"},
	} {
		enqueued, err := b.Enqueue(t.Context(), worker.Request{Type: "job", Args: c.args})
		require.NoError(t, err)
		task := b.deliver(enqueued.ID)
		assert.Equal(t, c.status, task.Status, c.args)
		assert.Regexp(t, c.reason, task.Error)
	}
}

func TestATimeoutFailsTheAttempt(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error { <-ctx.Done(); return nil })
	task := b.deliver(b.enqueue("", worker.WithTimeout(10*time.Millisecond)))
	assert.Equal(t, models.Error, task.Status)
	assert.Equal(t, "timed out after 10ms", task.Error)
}

func TestAHandlerThatIgnoresItsTimeoutIsLeftBehind(t *testing.T) {
	t.Parallel()
	stuck, late := newGate(t), make(chan error, 1)
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		err := task.Finish(context.WithoutCancel(ctx), func(ctx context.Context, tx worker.Tx) error {
			err := write("1")(ctx, tx)
			stuck.pass()
			return err
		})
		late <- err
		return err
	})
	task := b.deliver(b.enqueue("", worker.WithTimeout(time.Millisecond)))
	assert.Equal(t, models.Error, task.Status)
	assert.Equal(t, "timed out after 1ms", task.Error)
	stuck.await()
	b.exec(`set lock_timeout = '30s'; begin; lock table effect; commit`)
	stuck.open()
	require.Error(t, testbed.Receive(t, late))
	assert.Empty(t, b.effects())
}

func TestASnoozeSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(context.Context, worker.Task, string) error { return worker.Snooze(time.Hour) })
	id := b.enqueue("", noRetry)
	for range 2 {
		task := b.deliver(id)
		assert.Equal(t, models.Ready, task.Status)
		assert.Equal(t, time.Hour, task.Due.Sub(task.Updated).Round(time.Minute))
		b.hasten(id)
	}
	assert.Equal(t, "snoozed snoozed", b.history(id))
}
