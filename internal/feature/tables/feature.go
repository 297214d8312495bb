// Package tables merges files from many sources into tables, and keeps the source of every value.
//
// This folder has the commands, routes, pages and metrics. A file goes through the packages plan (is it new?), source (its
// bytes), record (its rows), archive (its pages and counts) and merge (the tables). The package edit changes rows by hand,
// browse and exporter read them, builtin offers the tables as datasets, and sample makes up files.
package tables

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

// New returns the feature.
func New(core program.Core) program.Feature {
	settings := core.Settings
	sources := &source.Opener{Limiter: core.Limiter, Secrets: settings.Secrets, CacheDir: settings.CacheDir()}
	archives := &archive.Service{DB: core.DB, Engine: core.Engine, Sources: sources, Budget: int64(settings.FileBudget), Timezone: settings.Timezone}
	s := services{
		Archives: archives,
		Plans:    &plan.Service{DB: core.DB, Engine: core.Engine, Sources: sources, Archives: archives, Resources: core.Resources},
		Edits:    &edit.Service{DB: core.DB, Engine: core.Engine, Timezone: settings.Timezone},
		Exports:  core.Exports,
		Jobs:     browse.Jobs(core.DB), Companies: browse.Companies(core.DB),
	}
	return program.Feature{
		Kinds:     []resource.AnyKind{plan.Kind()},
		Handlers:  s.handlers(),
		Datasets:  builtin.New(core.DB),
		Exports:   []export.Source{exportSource()},
		Moves:     archive.SyncedMoves,
		Commands:  func(a *cli.App) { commands{a, s, core.Rejected}.add() },
		Routes:    func(a *api.Router) { routes{a, s}.add() },
		Pages:     pages{s}.section(),
		Reporters: []runs.Reporter{reporter(core.DB)},
		Counted:   countRows(core.Metrics),
		Troubles:  troubles,
		Pruning:   archive.Pruning(),
	}
}

// services are what this feature's handlers, commands, routes and pages call.
type services struct {
	Archives  *archive.Service
	Plans     *plan.Service
	Edits     *edit.Service
	Exports   *export.Service
	Jobs      browse.Table[browse.Job]
	Companies browse.Table[browse.Company]
}

func (s services) handlers() []worker.Handler {
	all := []worker.Handler{
		handlers.Handle(plan.Task, s.Plans.Plan),
		handlers.Handle(plan.CatalogueTask, s.Plans.SyncCatalogue),
		archive.RetractPlanTask.Handler(archive.PlanRetraction),
		archive.RetractTask.Handler(archive.Remove),
	}
	for _, t := range record.Types() {
		all = append(all,
			handlers.Handle(worker.Type[archive.Download](t.DownloadTask), func(ctx context.Context, task worker.Task, download archive.Download) error {
				return s.Archives.Download(ctx, task, t, download)
			}),
			handlers.Handle(worker.Type[archive.Page](t.MergeTask), func(ctx context.Context, task worker.Task, page archive.Page) error {
				return s.Archives.MergePage(ctx, task, t, page)
			}))
	}
	return all
}

// exportSource offers each main table under its own name, and under that of its dataset.
func exportSource() export.Source {
	return export.Source{Tables: recordTypes(), Write: func(ctx context.Context, snapshot *export.Snapshot, name string) error {
		t, _ := record.Named(name) // nil for any other name
		if t = cmp.Or(t, builtin.TypeOf(name)); t == nil {
			return export.ErrUnknown
		}
		return exporter.Records(ctx, snapshot, t, "true")
	}}
}
