package handlers

import (
	"context"

	"github.com/sluice/sluice/internal/firing"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/worker"
)

// Advance handles FLOW_ADVANCE: it starts each group of a flow once those before it have ended.
func Advance(flows *flow.Service) worker.Handler {
	return flow.Task.Handler(func(ctx context.Context, task worker.Task, args flow.Args) error {
		return judged(flows.Advance(ctx, task, args))
	})
}

// CheckEvent handles EVENT_CHECK: it starts a resource once all the runs that it follows have ended.
func CheckEvent(firings *firing.Service) worker.Handler {
	return firing.EventTask.Handler(func(ctx context.Context, task worker.Task, event firing.Event) error {
		return judged(firings.Check(ctx, task, event))
	})
}
