// Package audiences picks the members of a dataset by a rule, and acts on those who enter and leave.
//
// This folder has the commands, routes, pages and metrics, and the console's rule builder. The package audience does the work.
// mysql, opensearch and spark read the datasets on those servers.
package audiences

import (
	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/audiences/mysql"
	"github.com/sluice/sluice/internal/feature/audiences/opensearch"
	"github.com/sluice/sluice/internal/feature/audiences/spark"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

// New returns the feature.
func New(core program.Core) program.Feature {
	audiences := &audience.Service{
		DB: core.DB, Engine: core.Engine, Redact: core.Redact, Lease: core.Engine.Lease,
		Datasets: core.Datasets, Parameters: core.Parameters, Actions: core.Actions, Limiter: core.Limiter,
		Timezone: core.Settings.Timezone, Called: core.ActionMetrics.Called, Previews: connect.NewSemaphore(dataset.MaxPreviews),
	}
	return program.Feature{
		Kinds: []resource.AnyKind{audiences.Kind()},
		Handlers: []worker.Handler{
			handlers.Handle(audience.SelectTask, audiences.Select),
			handlers.Handle(audience.ApplyTask, audience.Apply),
			handlers.Handle(audience.DeliverTask, audiences.Deliver),
		},
		DatasetDrivers: map[connection.Driver]dataset.Opener{connection.MySQL: mysql.Open, connection.OpenSearch: opensearch.Open, connection.Spark: spark.Open},
		Greeters:       map[connection.Driver]doctor.Greeter{connection.OpenSearch: opensearch.Greet, connection.Spark: spark.Greet},
		Links:          map[string]func(string) (connect.Link, error){"sc": spark.Link},
		Commands:       func(a *cli.App) { commands{a, audiences}.add() },
		Routes:         func(a *api.Router) { routes{a, audiences}.add() },
		Pages:          pages{audiences, core.Resources, core.Datasets}.section(),
		Exports:        []export.Source{{Kind: "audience", Write: audiences.Export}},
		Reporters:      []runs.Reporter{reporter(core.DB)},
		Counted:        countDeliveries(core.Metrics),
		Gauges:         gauges,
		Troubles:       troubles,
		Pruning:        audience.Pruning(),
	}
}
