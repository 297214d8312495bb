package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
)

// Together they stay under the ten seconds that Prometheus gives a scrape.
const scrapeTimeout, pingTimeout = 5 * time.Second, time.Second

// dueTasks selects the tasks that could start, by queue. Anybody who may enqueue can invent a queue, so the queues that no worker
// reads share one label.
const dueTasks = `(
	select case when queue = 'default' or queue in (select unnest(queues) from sluice.process) then queue else '(no worker)' end as queue, tasks, oldest
	from (
		select queue, count(*) as tasks, min(due_datetime) as oldest from (
			select queue, due_datetime from sluice.task where status in ('READY', 'ERROR') and dispatch_datetime is null
			union all select queue, due_datetime from sluice.task where status in ('READY', 'ERROR') and dispatch_datetime is not null
			union all select queue, update_datetime from sluice.task where status = 'READY' and parked_for is not null and due_datetime is null) waiting
		where due_datetime <= now() group by queue
		union all select unnest(queues || '{default}'), 0, null from sluice.process
		union all select 'default', 0, null) queues) due`

// Gauge is a series that each scrape reads from the database. Every process reports the same value, so take the max and not the sum.
// Gauges of one name are merged into one series, with the greatest of their values.
type Gauge struct {
	Name, Help string
	// Label has the names of the labels, one a line. Query selects their values, joined in the same way, and then the number.
	Label, Query string
}

var coreGauges = []Gauge{
	{"sluice_backlog_tasks", "Tasks that are due and have not started.", "queue", `select queue, sum(tasks) from ` + dueTasks + ` group by queue`},
	{
		"sluice_backlog_age_seconds", "How long the oldest of them has been due.", "queue",
		`select queue, coalesce(date_part('epoch', now() - min(oldest)), 0) from ` + dueTasks + ` group by queue`,
	},
	{
		"sluice_processes", "Workers and schedulers that are alive.", "role",
		`select name, (select count(*) from sluice.process where role = name and lease_datetime > now()) from unnest('{worker, scheduler}'::text[]) name`,
	},
	{
		"sluice_schedule_delay_seconds", "How long the most overdue schedule has waited to fire.", "",
		`select '', greatest(0, date_part('epoch', now() - min(next_datetime))) from sluice.schedule`,
	},
	LastSuccess(lastRun(`'succeeded'`)),
	{"sluice_resource_last_failure_timestamp_seconds", "When its last run that failed, or was partial, ended.", "resource", lastRun(`'failed', 'partial'`)},
}

// LastSuccess is the gauge of when each resource last succeeded. A feature whose runs do not end adds a query of its own.
func LastSuccess(query string) Gauge {
	return Gauge{"sluice_resource_last_success_timestamp_seconds", "When a resource's last run that succeeded ended.", "resource", query}
}

func lastRun(statuses string) string {
	return `
		select key, date_part('epoch', end_datetime) from sluice.resource, lateral (
			select end_datetime from sluice.run where lower(run.resource) = lower((lower(kind) || '/' || name)) and status in (` + statuses + `) and not dry_run
			order by create_datetime desc limit 1) last
		where delete_datetime is null`
}

// gaugeCollector collects the gauges at each scrape.
type gaugeCollector struct {
	db      *bun.DB
	log     *slog.Logger
	up      *prometheus.Desc
	gauges  []Gauge
	descs   []*prometheus.Desc
	failing atomic.Bool // so that an outage takes one line of the log
}

func newGaugeCollector(db *bun.DB, log *slog.Logger, gauges []Gauge) *gaugeCollector {
	s := &gaugeCollector{db: db, log: log, up: prometheus.NewDesc("sluice_database_up", "1 if this process could read PostgreSQL for this scrape.", nil, nil)}
	for _, g := range slices.Concat(coreGauges, gauges) {
		if i := slices.IndexFunc(s.gauges, func(other Gauge) bool { return other.Name == g.Name }); i >= 0 {
			s.gauges[i].Query = `select label, max(value) from ((` + s.gauges[i].Query + `) union all (` + g.Query + `)) merged (label, value) group by label`
			continue
		}
		s.gauges = append(s.gauges, g)
		s.descs = append(s.descs, prometheus.NewDesc(g.Name, g.Help, g.labels(g.Label), nil))
	}
	return s
}

func (g Gauge) labels(value string) []string {
	if g.Label == "" {
		return nil
	}
	return strings.SplitN(value, "\n", strings.Count(g.Label, "\n")+1)
}

func (s *gaugeCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range append(s.descs, s.up) {
		descs <- desc
	}
}

func (s *gaugeCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(connect.WithShare(context.Background(), connect.Monitoring), scrapeTimeout)
	defer cancel()
	up, err := 1.0, s.read(ctx, metrics)
	if err != nil {
		up = 0 // and the process's own series are still served
	}
	if failed := s.failing.Swap(err != nil); err != nil && !failed {
		s.log.WarnContext(ctx, "cannot read the metrics in PostgreSQL", "error", err)
	}
	metrics <- prometheus.MustNewConstMetric(s.up, prometheus.GaugeValue, up)
}

func (s *gaugeCollector) read(ctx context.Context, metrics chan<- prometheus.Metric) error {
	for i, g := range s.gauges {
		var (
			labels []string
			values []float64
		)
		// bun scans no integer into a float.
		if err := s.db.NewRaw(`select label, value::float8 from (`+g.Query+`) gauge (label, value)`).Scan(ctx, &labels, &values); err != nil {
			return fmt.Errorf("%s: %w", g.Name, err)
		}
		kind := prometheus.GaugeValue
		if strings.HasSuffix(g.Name, "_total") {
			kind = prometheus.CounterValue
		}
		for j, label := range labels {
			metrics <- prometheus.MustNewConstMetric(s.descs[i], kind, values[j], g.labels(label)...)
		}
	}
	return nil
}

func redisUp(client connect.Redis) prometheus.Collector {
	opts := prometheus.GaugeOpts{Name: "sluice_redis_up", Help: "1 if Redis accepted a write from this process for this scrape."}
	return prometheus.NewGaugeFunc(opts, func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
		defer cancel()
		if connect.PingRedis(ctx, client) != nil {
			return 0
		}
		return 1
	})
}
