package handlers

import (
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/worker"
)

// Plan handles DATA_DOWNLOAD_PLAN: it lists a repository, and spawns a download for each file that is new.
func Plan(plans *plan.Service) worker.Handler {
	return handle(plan.Task, plans.Plan)
}

// Catalogue handles METADATA_DOWNLOAD: it reads a list of repositories, and keeps a plan for each.
func Catalogue(plans *plan.Service) worker.Handler {
	return handle(plan.CatalogueTask, plans.KeepChildren)
}
