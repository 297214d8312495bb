package handlers

import (
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/scheduler/firing"
	"github.com/sluice/sluice/worker"
)

// Advance handles FLOW_ADVANCE: it starts each group of a flow once those before it have ended.
func Advance(flows *flow.Service) worker.Handler {
	return handle(flow.Task, flows.Advance)
}

// CheckEvent handles EVENT_CHECK: it starts a resource once all the runs that it follows have ended.
func CheckEvent(firings *firing.Service) worker.Handler {
	return handle(firing.EventTask, firings.Check)
}
