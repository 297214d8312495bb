package program

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/rejected"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/calendar"
	"github.com/sluice/sluice/scheduler/firing"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Core is what several features share. Only a feature's Constructor sees it, and gives each service the parts that the service uses.
type Core struct {
	Settings settings.Settings
	// Redact hides secrets in a text, and Log hides them in what it writes.
	Redact  func(string) string
	Log     *slog.Logger
	Metrics *prometheus.Registry
	DB      *bun.DB
	Engine  *engine.Engine
	// Transport is for calls to the addresses that admins name.
	Transport http.RoundTripper

	Resources     *resource.Store
	Runs          *runs.Service
	Tokens        *token.Service
	Connections   *connection.Service
	Parameters    *parameter.Service
	Datasets      *dataset.Service
	Limiter       *limit.Limiter
	Actions       action.Catalogue
	ActionMetrics *action.Metrics
	Exports       *export.Service
	Rejected      *rejected.Sources
}

func newCore(s settings.Settings, log *slog.Logger, db *bun.DB, redis connect.Redis, counted func(string, models.Counters)) Core {
	series, redact := metrics.New(redis), s.Secrets.Redactor()
	limiter := &limit.Limiter{DB: db, Redis: redis, Waited: limit.CountWaits(series)}
	e := engine.New(engine.Config{
		DB: db, Redis: redis, Log: log, Metrics: series, Counted: counted, Redact: redact,
		OpenGate: func(ctx context.Context, name string) (engine.Gate, error) { return limiter.Open(ctx, name) },
		RunEnded: []func(context.Context, *engine.Tx, *models.Run) error{firing.RunEnded, notice.RunEnded},
		Lease:    s.Lease, Concurrency: s.Concurrency, Grace: s.Grace,
	})
	log = engine.RedactingLogger(log, redact)
	resources := resource.NewStore(resource.Config{DB: db, Engine: e, Redact: redact, Timezone: s.Timezone})
	connections := &connection.Service{DB: db, Secrets: s.Secrets, UserSQLURL: s.UserSQLURL}
	return Core{
		Settings: s, Redact: redact, Log: log, Metrics: series, DB: db, Engine: e, Transport: action.NewTransport(),
		Resources: resources, Runs: &runs.Service{DB: db, Log: log, Engine: e, Resources: resources}, Tokens: &token.Service{DB: db},
		Connections: connections, Parameters: &parameter.Service{DB: db, Connections: connections},
		Datasets: &dataset.Service{Connections: connections, Drivers: map[connection.Driver]dataset.Opener{}},
		Limiter:  limiter, Actions: action.Catalogue{}, ActionMetrics: action.NewMetrics(series), Exports: &export.Service{DB: db}, Rejected: &rejected.Sources{},
	}
}

// coreKinds and the functions below it register the parts of the core as features. Every binary has them.

func coreKinds(c Core) Feature {
	return Feature{
		Kinds:    []resource.AnyKind{limit.Kind(), c.Runs.Kind(), connection.Kind(), c.Datasets.Kind(), c.Actions.Kind(), tag.Kind(), parameter.Kind()},
		Handlers: []worker.Handler{handlers.Handle(parameter.FillTask, c.Parameters.Fill)},
		Actions:  []actions.Action{action.Tag(c.Datasets), action.Untag(c.Datasets), action.HTTP(c.Transport, c.Settings.Secrets), action.SQL(c.Connections)},
		Routes:   func(a *api.Router) { api.TagRoutes(a, &tag.Service{DB: c.DB, Datasets: c.Datasets}) },
		Greeters: map[connection.Driver]doctor.Greeter{connection.Postgres: connection.GreetPostgres, connection.MySQL: connection.GreetMySQL},
	}
}

func schedules(c Core, firings *firing.Service) Feature {
	calendars := &calendar.Service{Resources: c.Resources}
	return Feature{
		Kinds:    []resource.AnyKind{calendar.Kind()},
		Handlers: []worker.Handler{handlers.Handle(firing.EventTask, firings.Check)},
		Commands: func(a *cli.App) { cli.ScheduleCommands(a, firings, calendars) },
		Routes:   func(a *api.Router) { api.ScheduleRoutes(a, firings, calendars) },
		Pages:    console.SchedulePages(firings),
		Troubles: firing.Troubles(),
	}
}

func channels(notices *notice.Service) Feature {
	return Feature{
		Kinds:    []resource.AnyKind{channel.Kind()},
		Handlers: []worker.Handler{handlers.Handle(notice.Task, notices.Send)},
		Commands: func(a *cli.App) { cli.NoticeCommands(a, notices) },
		Routes:   func(a *api.Router) { api.NoticeRoutes(a, notices) },
		Links:    map[string]func(string) (connect.Link, error){"smtp": channel.MailLink, "smtps": channel.MailLink},
	}
}

func lineages(c Core, service *lineage.Service) Feature {
	c.Resources.Breaks = service.Breaks
	return Feature{
		Commands: func(a *cli.App) { cli.LineageCommands(a, service) },
		Routes:   func(a *api.Router) { api.LineageRoutes(a, service) },
		Pages:    console.LineagePages(service),
	}
}

func exports(c Core) Feature {
	return Feature{
		Commands: func(a *cli.App) { cli.ExportCommands(a, c.Exports) },
		Routes:   func(a *api.Router) { api.ExportRoutes(a, c.Exports) },
		Pages:    console.ExportPages(c.Exports),
	}
}

func accessControl(c Core) Feature {
	audit := access.Log{DB: c.DB}
	return Feature{
		Commands: func(a *cli.App) { cli.AccessCommands(a, c.Tokens, audit) },
		Routes:   func(a *api.Router) { api.AccessRoutes(a, audit) },
		Pages:    console.AuditPages(audit),
	}
}

func health(overviews *overview.Service, d *doctor.Doctor) Feature {
	return Feature{
		Commands: func(a *cli.App) { cli.DoctorCommands(a, d) },
		Routes:   func(a *api.Router) { api.HealthRoutes(a, overviews, d) },
		Pages:    console.OverviewPages(overviews),
	}
}

func timezone(service *installation.Service) Feature {
	return Feature{Commands: func(a *cli.App) { cli.TimezoneCommands(a, service) }}
}
