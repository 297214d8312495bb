package engine

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice/sluice/models"
)

const cancelledOutcome = "cancelled"

// metrics are this process's series. Their labels are limited to the task types that it handles.
type metrics struct {
	tasks        *prometheus.CounterVec
	attempts     *prometheus.CounterVec
	duration     *prometheus.HistogramVec
	wait         *prometheus.HistogramVec
	expiries     prometheus.Counter
	redispatches prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	seconds := prometheus.ExponentialBuckets(0.005, 4, 11) // to 87 minutes
	return &metrics{
		tasks: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_tasks_total", Help: "Tasks that ended, by type and outcome.",
		}, []string{"type", "outcome"}),
		attempts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_attempts_total", Help: "Attempts that ended, by type and result.",
		}, []string{"type", "result"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_task_duration_seconds", Help: "How long attempts took.", Buckets: seconds,
		}, []string{"type"}),
		wait: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_task_wait_seconds", Help: "How long tasks were due before an attempt began.", Buckets: seconds,
		}, []string{"type"}),
		expiries: with.NewCounter(prometheus.CounterOpts{
			Name: "sluice_lease_expiries_total", Help: "Tasks taken from a worker that had gone silent.",
		}),
		redispatches: with.NewCounter(prometheus.CounterOpts{
			Name: "sluice_redispatches_total", Help: "Messages sent again because Redis or a worker had lost them.",
		}),
	}
}

// startAtZero makes a type's series, so that its first task shows as an increase.
func (m *metrics) startAtZero(taskType string) {
	for _, outcome := range []models.Outcome{models.OK, models.Partial, models.Failed, cancelledOutcome} {
		m.tasks.WithLabelValues(taskType, string(outcome))
	}
	m.attempts.WithLabelValues(taskType, string(models.AttemptFailed))
	m.duration.WithLabelValues(taskType)
	m.wait.WithLabelValues(taskType)
}

func (m *metrics) observe(taskType string, t transition, took time.Duration) {
	m.attempts.WithLabelValues(taskType, string(t.result)).Inc()
	m.duration.WithLabelValues(taskType).Observe(took.Seconds())
	if t.status.Ended() {
		m.tasks.WithLabelValues(taskType, string(cmp.Or(t.outcome, cancelledOutcome))).Inc()
	}
}

// typeLabel returns a task type's label in metrics. A process also cancels and expires tasks of types that it does not handle, and
// those share one label.
func (e *Engine) typeLabel(taskType string) string {
	if e.Handles(taskType) {
		return taskType
	}
	return "(other)"
}
