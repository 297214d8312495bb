package action

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/worker"
)

// Metrics are the series of the calls of actions.
type Metrics struct {
	calls        *prometheus.CounterVec
	callDuration *prometheus.HistogramVec
}

// NewMetrics registers the series.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	return &Metrics{
		calls: metrics.Counter(registry, "sluice_calls_total", "Calls of actions, by action and result.", "action", "result"),
		callDuration: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_call_duration_seconds", Help: "How long calls of actions took.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 9),
		}, []string{"action"}),
	}
}

// StartAtZero starts an action's series at zero.
func (m *Metrics) StartAtZero(action string) {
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
