package engine

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestSecretsAreNeitherStoredNorLogged(t *testing.T) {
	t.Parallel()
	const secret = "hunter\"2\\\nhunter" // a log would escape it
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		task.Log().With("with", secret).WithGroup("g").Info("says "+secret, "error", errors.New(secret), "bytes", []byte(secret),
			slog.Group("nested", "list", []string{secret}))
		g.pass()
		switch arg {
		case "panic":
			panic(secret)
		case "partial":
			return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error { tx.Partial(secret); return nil })
		case "finished":
			return errors.Join(task.Finish(ctx, nil), errors.New(secret))
		}
		return errors.New(strings.Repeat("x", maxErrorBytes-8) + secret) // across the cut
	})
	var process bytes.Buffer
	b.redact, b.log = strings.NewReplacer(secret, "[secret]").Replace, slog.New(slog.NewTextHandler(&process, nil))
	b = b.peer(b.handlers["job"])
	stored := func() string {
		return testbed.Value[string](t, b.db, `select string_agg(concat(error, log, error_reason), '') from sluice.task_attempt, sluice.task`)
	}
	stop := b.work()
	for _, arg := range []string{"error", "panic", "partial", "finished"} {
		b.enqueue(arg, noRetry)
	}
	b.until(`select count(log) = 4 from sluice.task_attempt`)
	running := stored()
	g.open()
	b.until(`select count(outcome) = 4 from sluice.task`)
	stop()
	for where, text := range map[string]string{"while running": running, "at the end": stored(), "in the log": process.String()} {
		assert.NotContains(t, text, "hunter", where)
		assert.Contains(t, text, "says [secret]", where)
	}
}

func TestAnyTextIsStored(t *testing.T) {
	t.Parallel()
	const odd = "a\x00b \\u0000 ' ? ?0 $1 \\"
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		assert.Equal(t, odd, arg)
		task.Log().Info(odd + "\xff")
		var state string
		if assert.NoError(t, task.Resume(&state)); state == odd {
			return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error { tx.Count(odd, 1); tx.Fail(odd); return nil })
		}
		assert.NoError(t, task.Checkpoint(ctx, odd, func(_ context.Context, tx worker.Tx) error { tx.Count(odd, 1); return nil }))
		return errors.New(odd + "\xff")
	})
	request := RunRequest{Resource: odd, Actor: odd, Lane: odd, Tasks: []worker.Request{
		job.Request(odd, worker.WithSummary(odd), worker.WithRetry(worker.Retry{Max: 1, Delay: 1})),
	}}
	run := b.await(inTx(b, func(ctx context.Context, tx *Tx) (*models.Run, error) { return tx.StartRun(ctx, request) }).ID)
	text := connect.Text(odd)
	assert.Equal(t, models.Counters{text: 2}, run.Counters)
	task := testbed.Value[models.Task](t, b.db, `select * from sluice.task`)
	assert.Equal(t, []string{text, text}, []string{task.Summary, task.Error})
	assert.Equal(t, text+"\uFFFD", b.attempts(task.ID)[0].Error)
	assert.Contains(t, b.attempts(task.ID)[0].Log, `a\x00b`)

	retry := inTx(b, func(ctx context.Context, tx *Tx) (*models.Run, error) {
		return tx.Retry(ctx, request, []string{task.ID})
	})
	assert.Equal(t, models.Counters{text: 1}, b.await(retry.ID).Counters)
}

func TestALongLogKeepsItsEnd(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(_ context.Context, task worker.Task, _ string) error {
		for i := range 2000 {
			task.Log().Info("line", "n", i)
		}
		task.Log().Info("last", "body", strings.Repeat("x", 2*maxLogBytes))
		return nil
	})
	b.log = slog.New(slog.DiscardHandler)
	log := b.attempts(b.deliver(b.enqueue("")).ID)[0].Log
	assert.Less(t, len(log), maxLogBytes+100)
	assert.Regexp(t, `(?s)^\(earlier lines were dropped\)\ntime=.*n=1999\n.*msg=last`, log)
}
