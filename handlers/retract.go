package handlers

import (
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/worker"
)

// PlanRetraction handles DATA_RETRACT_PLAN: it stops the files under a prefix, and spawns a removal for each URI.
func PlanRetraction() worker.Handler { return archive.RetractPlanTask.Handler(archive.PlanRetraction) }

// Retract handles DATA_RETRACT: it takes a page of one URI's source rows out, and recomputes their records.
func Retract() worker.Handler { return archive.RetractTask.Handler(archive.Remove) }
