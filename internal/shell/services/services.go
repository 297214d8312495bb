// Package services is the list of what the command line, the API and the console call. The wiring fills it.
package services

import (
	"context"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/export"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/calendar"
	"github.com/sluice/sluice/scheduler/firing"
	"github.com/sluice/sluice/worker/engine"
)

// Services are those of one process.
type Services struct {
	Engine    *engine.Engine
	Scheduler *scheduler.Scheduler
	Metrics   prometheus.Gatherer

	Installation *installation.Service
	Work         *work.Service
	Resources    *resource.Store
	Firings      *firing.Service
	Calendars    *calendar.Service
	Notices      *notice.Service
	Archives     *archive.Service
	Plans        *plan.Service
	Audiences    *audience.Service
	Extractions  *extraction.Service
	Reviews      *review.Service
	Graphs       *graph.Service
	Pipelines    *pipeline.Service
	Endpoints    *endpoint.Service
	Lineage      *lineage.Service
	Overviews    *overview.Service
	Jobs         browse.Table[models.Job]
	Companies    browse.Table[models.Company]
	Tags         browse.Tags
	Edits        *edit.Service
	Exports      *export.Service
	Tokens       *token.Service
	Audit        access.Log

	// Examine runs the doctor's checks on this process's servers.
	Examine func(context.Context) doctor.Findings
	Close   func() error
}
