package audiences

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/models"
)

var gauges = []metrics.Gauge{
	{Name: "sluice_held_runs", Help: "Runs that wait for approval.", Query: `select '', count(*) from (` + heldRuns + `) held`},
}

// countDeliveries registers the counter of deliveries, and returns what adds a task's counters to it.
func countDeliveries(registry prometheus.Registerer) func(taskType string, counters models.Counters) {
	deliveries := metrics.Counter(registry, "sluice_deliveries_total", "Steps for members that were delivered, or left to the next run.", "result")
	count := func(taskType string, counters models.Counters) {
		if taskType == handlers.AudienceDeliver {
			for _, result := range []string{"delivered", "failed"} {
				deliveries.WithLabelValues(result).Add(float64(counters[result]))
			}
		}
	}
	count(handlers.AudienceDeliver, nil)
	return count
}
