package program

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/firing"
)

// Program is the core and the features of one process.
type Program struct {
	Core     Core
	features []Feature
	// err says what is wrong with the features, such as two handlers of one type. Connect returns it.
	err error

	postgres  *connect.Pool
	redis     *connect.NamespacedRedis
	namespace installation.Namespace

	lineage   *lineage.Service
	notices   *notice.Service
	overviews *overview.Service
	doctor    *doctor.Doctor
	scheduler *scheduler.Scheduler
}

// New builds a program, and connects to nothing.
func New(s settings.Settings, log *slog.Logger, constructors ...Constructor) *Program {
	p := &Program{postgres: connect.NewPool()}
	p.redis = connect.NewNamespacedRedis(p.namespace.Name)
	c := newCore(s, log, p.postgres.DB, p.redis, p.counted)
	firings := &firing.Service{DB: c.DB, Log: c.Log, Redact: c.Redact, Engine: c.Engine, Resources: c.Resources}
	p.overviews = &overview.Service{DB: c.DB, Redis: p.redis, Runs: c.Runs}
	p.Core, p.scheduler = c, &scheduler.Scheduler{Engine: c.Engine, Log: c.Log, Firings: firings, Now: time.Now}
	p.notices = &notice.Service{
		DB: c.DB, Engine: c.Engine, Runs: c.Runs, Resources: c.Resources,
		Sender: channel.Sender{Secrets: s.Secrets, Transport: c.Transport}, PublicURL: s.PublicURL,
	}
	p.doctor = &doctor.Doctor{
		UserSQLURL: s.UserSQLURL, Secrets: s.Secrets, PoolSize: s.DatabaseConnections, Concurrency: s.Concurrency,
		Greeters: map[connection.Driver]doctor.Greeter{}, Links: map[string]func(string) (connect.Link, error){},
	}
	p.lineage = &lineage.Service{DB: c.DB, Resources: c.Resources, Connections: c.Connections, Datasets: c.Datasets}
	c.Resources.Changed = p.changed

	for _, construct := range constructors {
		p.features = append(p.features, construct(c))
	}
	// Kinds are offered in this order. A newcomer starts with the first feature's, and later features' kinds refer to the core's.
	p.features = slices.Insert(p.features, min(1, len(p.features)), coreKinds(c))
	p.features = append(p.features, schedules(c, firings), channels(p.notices), lineages(c, p.lineage), exports(c), accessControl(c),
		health(p.overviews, p.doctor), timezone(&installation.Service{DB: c.DB, Override: s.Timezone, Changed: p.changed}))
	p.register()
	return p
}

// register hands what the features bring to the parts of the core.
func (p *Program) register() {
	c := p.Core
	var gauges []metrics.Gauge
	var pruning []prune.Rules
	for _, f := range p.features {
		c.Resources.Register(f.Kinds...)
		p.err = errors.Join(p.err, c.Engine.HandleBuiltin(f.Handlers...), c.Engine.Handle(f.UserHandlers...), c.Actions.Register(f.Actions...))
		maps.Copy(c.Datasets.Drivers, f.DatasetDrivers)
		c.Runs.Reporters = append(c.Runs.Reporters, f.Reporters...)
		c.Exports.Sources = append(c.Exports.Sources, f.Exports...)
		c.Rejected.All = append(c.Rejected.All, f.Rejected...)
		p.overviews.Troubles = append(p.overviews.Troubles, f.Troubles)
		maps.Copy(p.doctor.Greeters, f.Greeters)
		maps.Copy(p.doctor.Links, f.Links)
		if f.Datasets != nil {
			c.Datasets.Providers = append(c.Datasets.Providers, f.Datasets)
		}
		if f.Moves != nil {
			p.lineage.Moves = append(p.lineage.Moves, f.Moves)
		}
		if f.Examine != nil {
			p.doctor.Examiners = append(p.doctor.Examiners, f.Examine)
		}
		gauges, pruning = append(gauges, f.Gauges...), append(pruning, f.Pruning)
	}
	for name := range c.Actions {
		c.ActionMetrics.StartAtZero(name)
	}
	metrics.CollectGauges(c.Metrics, c.DB, c.Log, gauges)
	if c.Settings.Retention > 0 {
		p.scheduler.Pruner = &prune.Pruner{DB: c.DB, Retention: time.Duration(c.Settings.Retention), Features: pruning}
	}
}

func (p *Program) counted(taskType string, counters models.Counters) {
	for _, f := range p.features {
		if f.Counted != nil {
			f.Counted(taskType, counters)
		}
	}
}

func (p *Program) changed(ctx context.Context) {
	for _, f := range p.features {
		if f.Changed != nil {
			f.Changed(ctx)
		}
	}
}

// Connect starts Sluice's own servers if the settings name none, connects, and brings the schema up to date. abort, which
// may be nil, is called if the own servers cannot go on. Call Connect once.
func (p *Program) Connect(ctx context.Context, abort func(cause error)) (disconnect func() error, err error) {
	if p.err != nil {
		return nil, p.err
	}
	s := p.Core.Settings
	s.Abort = abort
	servers, err := s.Servers(ctx, p.Core.Log)
	if err != nil {
		return nil, err
	}
	if err := p.redis.Open(servers.RedisURL); err != nil {
		return nil, errors.Join(err, servers.Close())
	}
	disconnect = func() error {
		p.Core.Connections.Close()
		return errors.Join(p.postgres.Close(), p.redis.Close(), servers.Close())
	}
	p.Core.Connections.DatabaseURL, *p.doctor = servers.DatabaseURL, p.doctor.At(servers.DatabaseURL, servers.RedisURL)
	if err := p.openDatabase(ctx, servers.DatabaseURL); err != nil {
		return nil, errors.Join(err, disconnect())
	}
	return disconnect, nil
}

func (p *Program) openDatabase(ctx context.Context, url string) error {
	db, s := p.Core.DB, p.Core.Settings
	options := connect.PoolOptions{Size: s.DatabaseConnections, IdleTransactionTimeout: s.Lease, OnConnect: p.namespace.Connected}
	if err := p.postgres.Open(ctx, url, options); err != nil {
		return err
	}
	if err := migrations.ApplyAndLog(ctx, db, p.Core.Log); err != nil {
		return err
	}
	if err := installation.InitTimezone(ctx, db, s.Timezone); err != nil {
		return err
	}
	return p.namespace.Load(ctx, db)
}

// Close frees what New has made. A program that has connected needs only its disconnect.
func (p *Program) Close() error { return p.postgres.Close() }
