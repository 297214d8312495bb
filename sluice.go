// Package sluice is Sluice as a library: [Main] is the whole command line with your handlers and actions added, and a [Client]
// enqueues tasks from your own programs. Handlers are written against the package worker, and actions against actions.
//
// These three packages are the promised API: a program written against a release keeps working in later ones.
package sluice

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/scripts/script"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/export"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/services"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/calendar"
	"github.com/sluice/sluice/scheduler/firing"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Options are what a binary of your own adds to Sluice. Name the fields that you set: there may be more later.
type Options struct {
	// Handlers do your own task types.
	Handlers []worker.Handler
	// Actions are what audiences' steps may do, beside tag, untag, http and sql.
	Actions []actions.Action
}

// Main runs the command in os.Args, and exits.
func Main(options Options) {
	connect.QuietRedis()
	os.Exit(cli.Main(cli.Wiring{Open: options.open, Doctor: newDoctor, Kinds: kinds(nil, nil, nil, nil, nil, nil)}))
}

// open connects to the servers, brings the schema up to date and wires the services.
func (o Options) open(ctx context.Context, s settings.Settings, log *slog.Logger) (*services.Services, error) {
	servers, err := s.Servers(ctx, log)
	if err != nil {
		return nil, err
	}
	client, err := connect.OpenRedis(servers.RedisURL)
	if err != nil {
		return nil, errors.Join(err, servers.Close())
	}
	var namespace installation.Namespace
	db, err := connect.PostgresPool(ctx, servers.DatabaseURL, s.DatabaseConnections, s.Lease, namespace.Connected)
	if err != nil {
		return nil, errors.Join(err, client.Close(), servers.Close())
	}
	connections := &connection.Service{DB: db, Secrets: s.Secrets, DatabaseURL: servers.DatabaseURL, UserSQLURL: s.UserSQLURL}
	if err = migrations.Apply(ctx, db); err == nil {
		err = installation.InitTimezone(ctx, db, s.Timezone)
	}
	if err == nil {
		err = namespace.Load(ctx, db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close(), client.Close(), servers.Close())
	}
	wired, err := o.wire(s, connections, connect.WithNamespace(client, namespace.Name), log)
	wired.Examine = newDoctor(s, servers).Examine
	wired.Close = func() error {
		connections.Close()
		return errors.Join(db.Close(), client.Close(), servers.Close())
	}
	if err != nil {
		return nil, errors.Join(err, wired.Close())
	}
	return wired, nil
}

// kinds is where each kind is added.
func kinds(tasks *work.Service, datasets *dataset.Service, audiences *audience.Service, actions action.Catalogue, extractions *extraction.Service,
	pipelines *pipeline.Service,
) []resource.AnyKind {
	return []resource.AnyKind{
		plan.Kind(), limit.Kind(), tasks.Kind(), connection.Kind(), datasets.Kind(), audiences.Kind(), actions.Kind(), tag.Kind(), script.Kind(),
		flow.Kind(), parameter.Kind(), calendar.Kind(), channel.Kind(), extractions.Kind(), pipelines.Kind(), endpoint.Kind(), endpoint.AppKind(),
	}
}

// wire is where each task type and each action is added.
func (o Options) wire(s settings.Settings, connections *connection.Service, client connect.Redis, log *slog.Logger) (*services.Services, error) {
	db := connections.DB
	series := metrics.New(db, client, log)
	limiter := &limit.Limiter{DB: db, Redis: client, Waited: series.Waited}
	e := engine.New(engine.Config{
		DB: db, Redis: client, Log: log, Metrics: series, Counted: series.Counted, Redact: s.Secrets.Redactor(),
		OpenGate: func(ctx context.Context, name string) (engine.Gate, error) { return limiter.Open(ctx, name) },
		RunEnded: []func(context.Context, *engine.Tx, *models.Run) error{firing.RunEnded, notice.RunEnded},
		Lease:    s.Lease, Concurrency: s.Concurrency, Grace: s.Grace,
	})
	transport := action.NewTransport()
	catalogue, err := action.NewCatalogue(append([]actions.Action{
		action.Tag(), action.Untag(), action.HTTP(transport, s.Secrets), action.SQL(connections),
	}, o.Actions...)...)
	for name := range catalogue {
		series.AnnounceAction(name)
	}

	archives := &archive.Service{
		Engine: e, Sources: &source.Opener{Limiter: limiter, Secrets: s.Secrets, CacheDir: s.CacheDir()}, Budget: int64(s.FileBudget),
		Timezone: s.Timezone,
	}
	datasets := &dataset.Service{Connections: connections, Drivers: datasetDrivers()}
	parameters := &parameter.Service{Connections: connections}
	audiences := &audience.Service{
		Engine: e, Datasets: datasets, Parameters: parameters, Actions: catalogue, Limiter: limiter, Timezone: s.Timezone, Called: series.Called,
		Previews: connect.NewGate(audience.MaxPreviews),
	}
	graphs := &graph.Service{Engine: e, Connections: connections, Targets: graphTargets()}
	extractions := &extraction.Service{Engine: e, Secrets: s.Secrets, Transport: transport, PublicURL: s.PublicURL, Targets: graphs.Drivers()}
	pipelines := &pipeline.Service{DB: db, Engine: e, Connections: connections, Sources: pipelineSources()}
	operations := &work.Service{Engine: e}
	resources := resource.NewStore(e, s.Timezone, kinds(operations, datasets, audiences, catalogue, extractions, pipelines)...)
	lineages := &lineage.Service{DB: db, Resources: resources, Connections: connections}
	pipelines.Resources, operations.Resources, resources.Breaks = resources, resources, lineages.Breaks
	endpoints := &endpoint.Service{
		DB: db, Connections: connections, Timezone: s.Timezone, Limiter: limiter, Log: log, Redact: e.Redact, Answered: series.Answered,
	}
	resources.Changed = endpoints.AwaitServers
	plans := &plan.Service{Archives: archives, Resources: resources}
	firings := &firing.Service{Engine: e, Resources: resources}
	notices := &notice.Service{
		Work: operations, Resources: resources, Sender: channel.Sender{Secrets: s.Secrets, Transport: transport}, PublicURL: s.PublicURL,
	}
	ticker := &scheduler.Scheduler{Firings: firings, Now: time.Now}
	if s.Retention > 0 {
		ticker.Pruner = &prune.Pruner{DB: db, Retention: time.Duration(s.Retention), Steps: audience.Pruning()}
	}

	builtin := []worker.Handler{
		handlers.Plan(plans), handlers.Catalogue(plans), handlers.PlanRetraction(), handlers.Retract(),
		handlers.Select(audiences), handlers.Apply(), handlers.Deliver(audiences),
		handlers.Script(&script.Service{Connections: connections, Parameters: parameters, Lease: s.Lease}), handlers.FillArgs(parameters),
		handlers.Advance(&flow.Service{Resources: resources}), handlers.CheckEvent(firings), handlers.Notify(notices),
		handlers.Trigger(extractions), handlers.TimeOut(), handlers.SyncGraph(graphs),
		handlers.SyncPipeline(pipelines), handlers.ReplayPipeline(pipelines), handlers.ReleasePipeline(pipelines),
	}
	for _, t := range record.Types() {
		builtin = append(builtin, handlers.Download(archives, t), handlers.Merge(archives, t))
	}
	return &services.Services{
		Installation: &installation.Service{DB: db, Override: s.Timezone, Changed: endpoints.AwaitServers},
		Engine:       e, Metrics: series, Work: operations, Resources: resources, Archives: archives, Plans: plans, Audiences: audiences,
		Scheduler: ticker, Firings: firings, Calendars: &calendar.Service{Resources: resources}, Notices: notices, Overviews: &overview.Service{Work: operations},
		Extractions: extractions, Reviews: &review.Service{Engine: e}, Graphs: graphs, Pipelines: pipelines, Endpoints: endpoints, Lineage: lineages,
		Edits: &edit.Service{Engine: e, Timezone: s.Timezone}, Exports: &export.Service{DB: db, Datasets: datasets, Timezone: s.Timezone},
		Jobs: browse.Jobs(db), Companies: browse.Companies(db), Tags: browse.Tags{DB: db}, Tokens: &token.Service{DB: db}, Audit: access.Log{DB: db},
	}, errors.Join(err, e.HandleBuiltin(builtin...), e.Handle(o.Handlers...))
}
