package limit

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/core/metrics"
)

// CountWaits registers the series of waits for limits, and returns the Waited of a Limiter.
func CountWaits(registry prometheus.Registerer) func(limit string, wait time.Duration) {
	waits := metrics.Counter(registry, "sluice_limit_waits_total", "Times that a call had to wait for a limit.", "limit")
	waited := metrics.Counter(registry, "sluice_limit_wait_seconds_total", "How long limits held calls up, or put them off for.", "limit")
	return func(limit string, wait time.Duration) {
		waits.WithLabelValues(limit).Inc()
		waited.WithLabelValues(limit).Add(wait.Seconds())
	}
}
