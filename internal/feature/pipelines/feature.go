// Package pipelines copies tables of PostgreSQL and MySQL into PostgreSQL, and keeps them equal to their sources.
//
// This folder has the commands, routes, pages, metrics and checks. The package pipeline does the work, and postgres and mysql
// are its sources.
package pipelines

import (
	"context"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/rejected"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/pipelines/mysql"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/postgres"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

var sources = map[connection.Driver]pipeline.Opener{connection.Postgres: postgres.Open, connection.MySQL: mysql.Open}

// New returns the feature.
func New(core program.Core) program.Feature {
	pipelines := &pipeline.Service{DB: core.DB, Engine: core.Engine, Resources: core.Resources, Connections: core.Connections, Sources: sources}
	return program.Feature{
		Kinds: []resource.AnyKind{pipelines.Kind()},
		Handlers: []worker.Handler{
			handlers.Handle(pipeline.SyncTask, pipelines.Sync),
			handlers.Handle(pipeline.ReplayTask, pipelines.Replay),
			// A release is retried whatever the cause, since a slot that stays fills the source's disk.
			pipeline.ReleaseTask.Handler(pipelines.Release),
		},
		Background: pipelines.Monitor,
		Commands:   func(a *cli.App) { commands{a, pipelines}.add() },
		Routes:     func(a *api.Router) { routes{a, pipelines}.pipelines() },
		Pages:      pages{pipelines, core.Runs, core.Resources}.section(),
		Gauges:     gauges,
		Troubles:   troubles,
		Examine:    examine,
		Rejected:   []rejected.Source{rejectedRows(pipelines)},
	}
}

func rejectedRows(pipelines *pipeline.Service) rejected.Source {
	return rejected.Source{
		Kind: "pipeline", Waiting: pipelines.Waiting,
		Rows: func(ctx context.Context, actor access.Actor, name string, page paging.Request) (rows []rejected.Row, err error) {
			found, err := pipelines.Rejected(ctx, actor, name, page)
			for _, row := range found {
				rows = append(rows, row)
			}
			return rows, err
		},
	}
}
