// Package graphs builds knowledge graphs from what outside extractors find, once people have approved it.
//
// This folder has the commands, routes and pages. A mention goes through the packages extraction (the callback), review
// (candidates, and their approval) and graph (the published graph). neo4j is a target for that graph.
package graphs

import (
	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/neo4j"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

// New returns the feature.
func New(core program.Core) program.Feature {
	graphs := &graph.Service{
		DB: core.DB, Engine: core.Engine, Redact: core.Redact, Connections: core.Connections,
		Targets: map[connection.Driver]graph.Opener{connection.Neo4j: neo4j.Open},
	}
	extractions := &extraction.Service{
		DB: core.DB, Engine: core.Engine, Log: core.Log, Redact: core.Redact,
		Secrets: core.Settings.Secrets, Transport: core.Transport, PublicURL: core.Settings.PublicURL, Targets: graphs.Drivers(),
	}
	s := services{extractions, &review.Service{Engine: core.Engine}, graphs, access.Log{DB: core.DB}}
	return program.Feature{
		Kinds: []resource.AnyKind{extractions.Kind()},
		Handlers: []worker.Handler{
			handlers.Handle(extraction.TriggerTask, extractions.Trigger),
			extraction.TimeoutTask.Handler(extraction.TimeOut),
			handlers.Handle(graph.SyncTask, graphs.Sync),
		},
		Greeters: map[connection.Driver]doctor.Greeter{connection.Neo4j: neo4j.Greet},
		Commands: func(a *cli.App) { commands{a, s}.add() },
		Routes:   func(a *api.Router) { routes{a, s}.add() },
		Pages:    pages{s}.section(),
		Troubles: troubles,
	}
}

// services are what this feature's commands, routes and pages call.
type services struct {
	Extractions *extraction.Service
	Reviews     *review.Service
	Graphs      *graph.Service
	Audit       access.Log
}
