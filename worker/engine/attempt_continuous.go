package engine

import (
	"context"

	"github.com/sluice/sluice/models"
)

// A continuous task has no end of its own. Once it has made progress it leaves its slot to others, and a worker that
// stops hands it back at once. Its row is marked by this as its time-out, which no request can ask for.
const continuousTimeoutMS = 0

func continuous(task *models.Task) bool { return task.TimeoutMS == continuousTimeoutMS }

// Continuous says whether a run has such a task.
func (e *Engine) Continuous(ctx context.Context, runID string) (bool, error) {
	return e.DB.NewSelect().Table("sluice.task").Where("run_id = ? and timeout_ms = ?", runID, continuousTimeoutMS).Exists(ctx)
}

// timeoutFrom is what a task's children take where they set none. They are not continuous because it is.
func timeoutFrom(parent *models.Task) int64 {
	if continuous(parent) {
		return DefaultTimeout.Milliseconds()
	}
	return parent.TimeoutMS
}

// releaseIfContinuous frees the slots of a continuous task, which would keep them for ever.
func (a *attempt) releaseIfContinuous() {
	if !continuous(a.task) || a.slotless.Swap(true) {
		return
	}
	a.runner.addSlotless(1)
	a.releaseSlots()
}
