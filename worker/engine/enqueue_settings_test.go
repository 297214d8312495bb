package engine

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func (b *bed) startOn(terms TaskSettings, arg string) string {
	request := RunRequest{Resource: "test/run", Trigger: models.Manual, TaskSettings: terms, Tasks: []worker.Request{job.Request(arg)}}
	return inTx(b, func(ctx context.Context, tx *Tx) (*models.Run, error) { return tx.StartRun(ctx, request) }).ID
}

// window is open from one distance from now to another.
func window(opens, closes time.Duration) timing.Hours {
	now := time.Now().UTC()
	return timing.Window(now.Add(opens).Format(time.TimeOnly) + "-" + now.Add(closes).Format(time.TimeOnly)).In("UTC")
}

func TestLabelledWorkAndItsDescendantsWaitForALabelledWorker(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	labelled := b.startOn(TaskSettings{Label: "gpu"}, "spawn child")
	stop := b.work()
	b.ended(b.enqueue("plain"))
	stop()
	b.await(b.start("", "stood in for"))
	assert.Equal(t, []string{"plain", "stood in for"}, b.effects())

	b.Labels = []Label{"gpu"}
	b.work()
	b.until(`select status = 'succeeded' from sluice.run where id = ?`, labelled)
	assert.Equal(t, "job+gpu", b.task(b.idOf("child")).Queue)
}

func TestTheLogLevelIsTheLeastThatAnAttemptKeeps(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		task.Log().DebugContext(ctx, "detail")
		task.Log().InfoContext(ctx, "news")
		task.Log().WarnContext(ctx, "trouble")
		return nil
	})
	for level, want := range map[slog.Level]string{slog.LevelDebug: "detail(?s:.*)news", slog.LevelInfo: `\A.*news`, slog.LevelWarn: `\A.*trouble\n\z`} {
		b.await(b.startOn(TaskSettings{LogLevel: level}, level.String()))
		assert.Regexp(t, want, b.attempts(b.idOf(level.String()))[0].Log)
	}
}

func TestATaskWaitsForItsWindow(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.startOn(TaskSettings{Window: window(time.Hour, 2*time.Hour)}, "early")
	task := b.deliver(b.idOf("early"))
	assert.Equal(t, "snoozed", b.history(task.ID))
	assert.WithinDuration(t, time.Now().Add(time.Hour), task.Due, time.Minute)
	assert.Empty(t, b.effects())
}

func TestAnAttemptThatOutlastsItsWindowPausesAtItsCheckpoint(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		task.(*attempt).task.Window = string(window(-2*time.Hour, -time.Hour)) //nolint:errcheck // the window has closed meanwhile
		if err := task.Checkpoint(ctx, 1, write("kept")); err != nil {
			return err
		}
		return task.Checkpoint(ctx, 2, write("too late"))
	})
	b.startOn(TaskSettings{Window: window(-time.Hour, time.Hour)}, "long")
	task := b.deliver(b.idOf("long"))
	assert.Equal(t, "snoozed", b.history(task.ID))
	assert.WithinDuration(t, time.Now().Add(22*time.Hour), task.Due, time.Minute)
	assert.Equal(t, []string{"kept"}, b.effects())
}
