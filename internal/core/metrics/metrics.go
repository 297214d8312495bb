// Package metrics has the series beside the engine's own: what this process has counted, and what the database holds.
// Every label is bounded by the binary, or by the resources that exist.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

var rowResults = []string{"inserted", "updated", "unchanged", "duplicate", "rejected"}

// Metrics are those of one process.
type Metrics struct {
	*prometheus.Registry

	rows            *prometheus.CounterVec
	deliveries      *prometheus.CounterVec
	calls           *prometheus.CounterVec
	callDuration    *prometheus.HistogramVec
	limitWaits      *prometheus.CounterVec
	limitWaited     *prometheus.CounterVec
	requests        *prometheus.CounterVec
	requestDuration *prometheus.HistogramVec
}

// New starts each series that is known at zero, so that its first count shows as an increase.
func New(db *bun.DB, client connect.Redis, log *slog.Logger) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(newState(db, log), redisUp(client))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		Registry:    registry,
		rows:        counter("sluice_rows_total", "Rows of files, by record type and result.", "type", "result"),
		deliveries:  counter("sluice_deliveries_total", "Steps for members that were delivered, or left to the next run.", "result"),
		calls:       counter("sluice_calls_total", "Calls of actions, by action and result.", "action", "result"),
		limitWaits:  counter("sluice_limit_waits_total", "Times that a call had to wait for a limit.", "limit"),
		limitWaited: counter("sluice_limit_wait_seconds_total", "How long limits held calls up, or put them off for.", "limit"),
		requests:    counter("sluice_endpoint_requests_total", "Requests to data endpoints, by app and status.", "endpoint", "app", "status"),
		requestDuration: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_endpoint_duration_seconds", Help: "How long they took.", Buckets: prometheus.ExponentialBuckets(0.001, 3, 10),
		}, []string{"endpoint", "app"}),
		callDuration: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_call_duration_seconds", Help: "How long calls of actions took.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 9),
		}, []string{"action"}),
	}
	for _, t := range record.Types() {
		m.Counted(t.MergeTask, nil)
	}
	m.Counted(models.AudienceDeliver, nil)
	return m
}

// Counted takes the counters that a task has committed.
func (m *Metrics) Counted(taskType string, counters models.Counters) {
	if taskType == models.AudienceDeliver {
		for _, result := range []string{"delivered", "failed"} {
			m.deliveries.WithLabelValues(result).Add(float64(counters[result]))
		}
	}
	for _, t := range record.Types() {
		if taskType == t.MergeTask || taskType == t.DownloadTask {
			for _, result := range rowResults {
				m.rows.WithLabelValues(t.Name, result).Add(float64(counters[result]))
			}
		}
	}
}

// Waited takes a wait for a limit.
func (m *Metrics) Waited(limit string, wait time.Duration) {
	m.limitWaits.WithLabelValues(limit).Inc()
	m.limitWaited.WithLabelValues(limit).Add(wait.Seconds())
}

// Answered takes a request to a data endpoint.
func (m *Metrics) Answered(endpoint, app string, status int, took time.Duration) {
	app = cmp.Or(app, "(unknown)")
	m.requests.WithLabelValues(endpoint, app, strconv.Itoa(status)).Inc()
	m.requestDuration.WithLabelValues(endpoint, app).Observe(took.Seconds())
}

// AnnounceAction starts an action's series at zero.
func (m *Metrics) AnnounceAction(action string) {
	for _, result := range []string{"ok", "failed", "timeout", "paused"} {
		m.calls.WithLabelValues(action, result)
	}
	m.callDuration.WithLabelValues(action)
}

// Called takes a call of an action.
func (m *Metrics) Called(action string, took time.Duration, err error) {
	result := "ok"
	if _, paused := errors.AsType[*worker.SnoozeError](err); paused {
		result = "paused"
	} else if errors.Is(err, context.DeadlineExceeded) {
		result = "timeout"
	} else if err != nil {
		result = "failed"
	}
	m.calls.WithLabelValues(action, result).Inc()
	m.callDuration.WithLabelValues(action).Observe(took.Seconds())
}
