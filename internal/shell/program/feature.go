// Package program puts a binary together from the core and a list of features.
//
// A feature's [Constructor] is given the [Core], builds its own services from what they use of it, and returns a [Feature],
// which lists what it brings. None of that needs a server: the core's clients connect only when a command calls
// [Program.Connect]. So --help and schema work anywhere, with the same services as every other command.
package program

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/core/rejected"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// Constructor builds a feature. It must not use the database or Redis.
type Constructor func(Core) Feature

// Feature is what one feature adds to Sluice. Every field is optional.
type Feature struct {
	// Kinds are its kinds of resource.
	Kinds []resource.AnyKind
	// Handlers do its built-in task types, which the package handlers names. UserHandlers each have a queue of their own.
	Handlers, UserHandlers []worker.Handler
	// Actions are what the steps of rules may do.
	Actions []actions.Action
	// Datasets offers its tables as built-in datasets.
	Datasets dataset.Provider
	// DatasetDrivers read datasets on the servers of Connections.
	DatasetDrivers map[connection.Driver]dataset.Opener
	// Moves adds to lineage the moves of data that no resource describes.
	Moves lineage.MoveLister
	// Background runs in every worker until ctx ends.
	Background func(ctx context.Context)
	// Changed is called once a change to resources or to the installation has committed, and before the change returns.
	Changed func(ctx context.Context)
	// Pruning deletes its history once that is past the retention.
	Pruning prune.Rules

	// Commands adds its commands to the command line.
	Commands func(*cli.App)
	// Routes adds its routes to the API.
	Routes func(*api.Router)
	// Mounts are HTTP handlers outside the API and the console, by their patterns. Each authenticates its own callers.
	Mounts map[string]func(api.Config) http.Handler
	// Pages are its part of the console.
	Pages console.Section
	// Reporters add its section to the reports of its runs.
	Reporters []runs.Reporter
	// Exports are the subjects that it offers to `sluice export`, and to its route and page.
	Exports []export.Source
	// Rejected lists its rejected rows beside those of files.
	Rejected []rejected.Source

	// Gauges are the metrics that each scrape reads from the database. It registers other series with Core.Metrics.
	Gauges []metrics.Gauge
	// Counted is given the counters of each transaction that a task has committed.
	Counted func(taskType string, counters models.Counters)
	// Troubles are what the overview looks for.
	Troubles overview.Troubles
	// Examine lists its checks for the doctor. Greeters log in to the Connections of its drivers. Links say, by scheme, whether a URL is
	// verified.
	Examine  doctor.Examiner
	Greeters map[connection.Driver]doctor.Greeter
	Links    map[string]func(url string) (connect.Link, error)
}

// Users returns the feature that holds the handlers and the actions of a user's own binary.
func Users(handlers []worker.Handler, actions []actions.Action) Constructor {
	return func(Core) Feature { return Feature{UserHandlers: handlers, Actions: actions} }
}
