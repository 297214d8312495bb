package endpoints

import (
	"cmp"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice/sluice/internal/core/metrics"
)

// countRequests registers the metrics of requests, and returns the function that records one request.
func countRequests(registry prometheus.Registerer) func(endpoint, app string, status int, took time.Duration) {
	requests := metrics.Counter(registry, "sluice_endpoint_requests_total", "Requests to data endpoints, by app and status.", "endpoint", "app", "status")
	duration := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "sluice_endpoint_duration_seconds", Help: "How long they took.", Buckets: prometheus.ExponentialBuckets(0.001, 3, 10),
	}, []string{"endpoint", "app"})
	return func(endpoint, app string, status int, took time.Duration) {
		app = cmp.Or(app, "(unknown)")
		requests.WithLabelValues(endpoint, app, strconv.Itoa(status)).Inc()
		duration.WithLabelValues(endpoint, app).Observe(took.Seconds())
	}
}
