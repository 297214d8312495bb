package handlers

import (
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/feature/scripts/script"
	"github.com/sluice/sluice/worker"
)

// Script handles SCRIPT_RUN: it runs a script's statements in one transaction.
func Script(scripts *script.Service) worker.Handler {
	return handle(script.Task, scripts.Run)
}

// FillArgs handles PARAMETER_READ: it runs the queries that a user's task names in its arguments, and spawns that task.
func FillArgs(parameters *parameter.Service) worker.Handler {
	return handle(parameter.FillTask, parameters.Fill)
}
