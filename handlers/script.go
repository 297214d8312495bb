package handlers

import (
	"context"

	"github.com/sluice/sluice/internal/parameter"
	"github.com/sluice/sluice/internal/script"
	"github.com/sluice/sluice/worker"
)

// Script handles SCRIPT_RUN: it runs a script's statements in one transaction.
func Script(scripts *script.Service) worker.Handler {
	return script.Task.Handler(func(ctx context.Context, task worker.Task, args script.Args) error {
		return judged(scripts.Run(ctx, task, args))
	})
}

// FillArgs handles PARAMETER_READ: it runs the queries that a user's task names in its arguments, and spawns that task.
func FillArgs(parameters *parameter.Service) worker.Handler {
	return parameter.FillTask.Handler(func(ctx context.Context, task worker.Task, filling parameter.Filling) error {
		return judged(parameters.Fill(ctx, task, filling))
	})
}
