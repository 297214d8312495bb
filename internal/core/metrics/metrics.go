// Package metrics has the series beside the engine's own: what this process has counted, and what the database holds.
// Every label is bounded by the binary, or by the resources that exist.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/worker"
)

// Metrics is the registry of one process, with the core's series.
type Metrics struct {
	*prometheus.Registry

	calls        *prometheus.CounterVec
	callDuration *prometheus.HistogramVec
	limitWaits   *prometheus.CounterVec
	limitWaited  *prometheus.CounterVec
}

// New returns a registry with the series of the process itself, of limits and of actions.
func New(client connect.Redis) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(redisUp(client))
	return &Metrics{
		Registry:    registry,
		calls:       Counter(registry, "sluice_calls_total", "Calls of actions, by action and result.", "action", "result"),
		limitWaits:  Counter(registry, "sluice_limit_waits_total", "Times that a call had to wait for a limit.", "limit"),
		limitWaited: Counter(registry, "sluice_limit_wait_seconds_total", "How long limits held calls up, or put them off for.", "limit"),
		callDuration: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_call_duration_seconds", Help: "How long calls of actions took.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 9),
		}, []string{"action"}),
	}
}

// Waited records a wait for a limit.
func (m *Metrics) Waited(limit string, wait time.Duration) {
	m.limitWaits.WithLabelValues(limit).Inc()
	m.limitWaited.WithLabelValues(limit).Add(wait.Seconds())
}

// AnnounceAction starts an action's series at zero.
func (m *Metrics) AnnounceAction(action string) {
	for _, result := range []string{"ok", "failed", "timeout", "paused"} {
		m.calls.WithLabelValues(action, result)
	}
	m.callDuration.WithLabelValues(action)
}

// Called records a call of an action.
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

// Counter registers a counter. Start each known series at zero, so that its first count shows as an increase.
func Counter(registry prometheus.Registerer, name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// CollectGauges has each scrape read the core's gauges from the database, and these.
func (m *Metrics) CollectGauges(db *bun.DB, log *slog.Logger, gauges []Gauge) {
	m.MustRegister(newGaugeCollector(db, log, gauges))
}
