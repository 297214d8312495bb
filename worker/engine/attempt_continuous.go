package engine

import (
	"context"

	"github.com/sluice/sluice/models"
)

// continuousTimeoutMS is the time-out that marks a continuous task, and that no request can ask for. A continuous task has no end
// of its own. It releases its slot at its first progress, and a worker that stops hands it back at once.
const continuousTimeoutMS = 0

func continuous(task *models.Task) bool { return task.TimeoutMS == continuousTimeoutMS }

// Continuous reports whether a run has a continuous task.
func (e *Engine) Continuous(ctx context.Context, runID string) (bool, error) {
	return e.db.NewSelect().Table("sluice.task").Where("run_id = ? and timeout_ms = ?", runID, continuousTimeoutMS).Exists(ctx)
}

// timeoutFrom returns the time-out that a task's children inherit. The children of a continuous task are ordinary tasks.
func timeoutFrom(parent *models.Task) int64 {
	if continuous(parent) {
		return DefaultTimeout.Milliseconds()
	}
	return parent.TimeoutMS
}

// releaseIfContinuous frees the slots of a continuous task, which would otherwise keep them for ever.
func (a *attempt) releaseIfContinuous() {
	if !continuous(a.task) || a.slotless.Swap(true) {
		return
	}
	a.runner.addSlotless(1)
	a.releaseSlots()
}
