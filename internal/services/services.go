// Package services is the list of what the command line, the API and the console call. The wiring fills it.
package services

import (
	"context"

	"github.com/sluice/sluice/internal/extraction"
	"github.com/sluice/sluice/internal/graph"
	"github.com/sluice/sluice/internal/installation"
	"github.com/sluice/sluice/internal/review"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/internal/audience"
	"github.com/sluice/sluice/internal/browse"
	"github.com/sluice/sluice/internal/calendar"
	"github.com/sluice/sluice/internal/doctor"
	"github.com/sluice/sluice/internal/edit"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/export"
	"github.com/sluice/sluice/internal/firing"
	"github.com/sluice/sluice/internal/lineage"
	"github.com/sluice/sluice/internal/notice"
	"github.com/sluice/sluice/internal/overview"
	"github.com/sluice/sluice/internal/pipeline"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/token"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler"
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
