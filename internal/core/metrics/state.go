package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
)

// Together they stay under the ten seconds that Prometheus gives a scrape.
const scrapeTimeout, pingTimeout = 5 * time.Second, time.Second

// due is the tasks that could start, by queue. Anybody who may enqueue can make up a queue, so those that no worker
// reads share a label.
const due = `(
	select case when queue = 'default' or queue in (select unnest(queues) from sluice.process) then queue else '(no worker)' end as queue, tasks, oldest
	from (
		select queue, count(*) as tasks, min(due_datetime) as oldest from (
			select queue, due_datetime from sluice.task where status in ('READY', 'ERROR') and dispatch_datetime is null
			union all select queue, due_datetime from sluice.task where status in ('READY', 'ERROR') and dispatch_datetime is not null) waiting
		where due_datetime <= now() group by queue
		union all select unnest(queues || '{default}'), 0, null from sluice.process
		union all select 'default', 0, null) queues) due`

// gauge is a series that every process reads from the database, so they all agree: take the max, not the sum.
type gauge struct {
	name, help string
	// label may be several, a line each. The query gives theirs likewise, and a value.
	label, query string
}

var gauges = []gauge{
	{"sluice_backlog_tasks", "Tasks that are due and have not started.", "queue", `select queue, sum(tasks) from ` + due + ` group by queue`},
	{
		"sluice_backlog_age_seconds", "How long the oldest of them has been due.", "queue",
		`select queue, coalesce(date_part('epoch', now() - min(oldest)), 0) from ` + due + ` group by queue`,
	},
	{
		"sluice_processes", "Workers and schedulers that are alive.", "role",
		`select name, (select count(*) from sluice.process where role = name and lease_datetime > now()) from unnest('{worker, scheduler}'::text[]) name`,
	},
	{"sluice_held_runs", "Runs that wait for approval.", "", `select '', count(*) from sluice.selection where state = 'held'`},
	{
		"sluice_schedule_delay_seconds", "How long the most overdue schedule has waited to fire.", "",
		`select '', greatest(0, date_part('epoch', now() - min(next_datetime))) from sluice.schedule`,
	},
	{"sluice_resource_last_success_timestamp_seconds", "When a resource's last run that succeeded ended.", "resource", lastSuccess},
	{"sluice_resource_last_failure_timestamp_seconds", "When its last run that failed, or was partial, ended.", "resource", lastRun(`'failed', 'partial'`)},
	{
		"sluice_pipeline_rows_total", "Rows that a pipeline has read, and what became of them.", "pipeline\nresult\ntable",
		`select concat_ws(E'\n', pipeline, result, target), sum(rows) from ` + pipeline.Reports + ` reports,
			unnest('{read, inserted, updated, deleted, rejected}'::text[], array[read, inserted, updated, deleted, rejected]) counters (result, rows) group by 1`,
	},
	{"sluice_pipeline_bytes_total", "Bytes of the values that it has read.", "pipeline\ntable", byTable(`sum(bytes)`)},
	{"sluice_pipeline_lag_seconds", "How far a table is behind its source.", "pipeline\ntable", byTable(`max(lag)`)},
	{"sluice_pipeline_waiting_rows", "Rejected rows that wait for a replay.", "pipeline\ntable", byTable(`sum(waiting)`)},
	{
		"sluice_pipeline_stopped_tables", "Tables that wait for a resync.", "pipeline",
		`select pipeline, count(*) filter (where state = 'stopped') from ` + pipeline.Reports + ` reports group by 1`,
	},
	{
		"sluice_pipeline_retained_wal_bytes", "WAL that a pipeline's slots hold back on its source.", "pipeline",
		`select name, sum(retained_bytes) from sluice.pipeline join sluice.resource on resource.id = resource_id group by 1`,
	},
}

func byTable(value string) string {
	return `select concat_ws(E'\n', pipeline, target), ` + value + ` from ` + pipeline.Reports + ` reports group by 1 having ` + value + ` is not null`
}

// A continuous run does not end, so each of its reports counts, once it has outlasted a failing start.
var lastSuccess = `select key, max(at) from (` + lastRun(`'succeeded'`) + ` union all
	select key, date_part('epoch', report_datetime) from sluice.pipeline join sluice.resource on resource.id = resource_id
	where not retired and not exists (select from sluice.pipeline_table where pipeline_id = pipeline.id and state = 'stopped') and exists (
		select from sluice.run where lane = key and status = 'running' and spec @> '{"schedule": {"continuous": true}}'
			and run.create_datetime < report_datetime - interval '1 minute')) successes (key, at) group by key`

func lastRun(statuses string) string {
	return `
		select key, date_part('epoch', end_datetime) from sluice.resource, lateral (
			select end_datetime from sluice.run where lower(run.resource) = lower((lower(kind) || '/' || name)) and status in (` + statuses + `) and not dry_run
			order by create_datetime desc limit 1) last
		where delete_datetime is null`
}

// state collects the gauges at each scrape.
type state struct {
	db      *bun.DB
	log     *slog.Logger
	up      *prometheus.Desc
	descs   []*prometheus.Desc
	failing atomic.Bool // so that an outage takes one line of the log
}

func newState(db *bun.DB, log *slog.Logger) *state {
	s := &state{db: db, log: log, up: prometheus.NewDesc("sluice_database_up", "1 if this process could read PostgreSQL for this scrape.", nil, nil)}
	for _, g := range gauges {
		s.descs = append(s.descs, prometheus.NewDesc(g.name, g.help, g.labels(g.label), nil))
	}
	return s
}

func (g gauge) labels(value string) []string {
	if g.label == "" {
		return nil
	}
	return strings.SplitN(value, "\n", strings.Count(g.label, "\n")+1)
}

func (s *state) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range append(s.descs, s.up) {
		descs <- desc
	}
}

func (s *state) Collect(metrics chan<- prometheus.Metric) {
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

func (s *state) read(ctx context.Context, metrics chan<- prometheus.Metric) error {
	for i, g := range gauges {
		var (
			labels []string
			values []float64
		)
		// bun scans no integer into a float.
		if err := s.db.NewRaw(`select label, value::float8 from (`+g.query+`) gauge (label, value)`).Scan(ctx, &labels, &values); err != nil {
			return fmt.Errorf("%s: %w", g.name, err)
		}
		kind := prometheus.GaugeValue
		if strings.HasSuffix(g.name, "_total") {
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
