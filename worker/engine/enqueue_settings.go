package engine

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// labelMark joins a label to the name of a queue. No task type holds it.
const labelMark = "+"

var labelName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,39}$`)

// TaskSettings apply to a run's first tasks, and are inherited by all the tasks that those spawn.
type TaskSettings struct {
	// Label, if set, restricts the tasks to the workers that have it.
	Label Label
	// LogLevel is the lowest level that the handlers' logs keep.
	LogLevel slog.Level
	// Window, if set, is when the tasks may run. An attempt that outlasts it pauses at its next checkpoint or limited call.
	Window timing.Hours
}

func settingsOf(task *models.Task) TaskSettings {
	_, label, _ := strings.Cut(task.Queue, labelMark)
	return TaskSettings{Label(label), slog.Level(task.LogLevel), timing.Hours(task.Window)}
}

// Label names a group of workers.
type Label string

// UnmarshalText takes any letter case.
func (l *Label) UnmarshalText(text []byte) error {
	lower := strings.ToLower(string(text))
	if !labelName.MatchString(lower) {
		return fault.Invalid.New("%q is not a label: use one word of up to 40 letters, digits, '_', '-' or '.'", text)
	}
	*l = Label(lower)
	return nil
}

// On returns the name of the part of a queue that only workers with the label read.
func (l Label) On(queue string) string {
	return strings.TrimSuffix(queue+labelMark+string(l), labelMark)
}

// outsideWindow returns the snooze until the task's window opens, or nil while it is open.
func (a *attempt) outsideWindow(ctx context.Context) error {
	opens, _ := timing.Hours(a.task.Window).Span(time.Now())
	wait := time.Until(opens)
	if wait <= 0 {
		return nil
	}
	a.Log().InfoContext(ctx, "waits for its window, "+a.task.Window, "until", opens.Format(time.RFC3339))
	return worker.Snooze(wait)
}

// pauseOutsideWindow ends the handler's context if its window has closed. It is called after a checkpoint, so no work is lost.
func (a *attempt) pauseOutsideWindow(ctx context.Context) {
	if snooze := a.outsideWindow(ctx); snooze != nil {
		a.stop(errors.Join(errWindowClosed, snooze))
	}
}

// ApplyTo replaces the settings of a task that is about to be copied.
func (t TaskSettings) ApplyTo(task *models.Task) {
	queue, _, _ := strings.Cut(task.Queue, labelMark)
	task.Queue, task.LogLevel, task.Window = t.Label.On(queue), int(t.LogLevel), string(t.Window)
}
