package tables

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/models"
)

// countRows registers the metric sluice_rows_total, and returns the function that adds a task's counters to it.
func countRows(registry prometheus.Registerer) func(taskType string, counters models.Counters) {
	rows := metrics.Counter(registry, "sluice_rows_total", "Rows of files, by record type and result.", "type", "result")
	count := func(taskType string, counters models.Counters) {
		for _, t := range record.Types() {
			if taskType == t.MergeTask || taskType == t.DownloadTask {
				for _, result := range []string{"inserted", "updated", "unchanged", "duplicate", "rejected"} {
					rows.WithLabelValues(t.Name, result).Add(float64(counters[result]))
				}
			}
		}
	}
	for _, t := range record.Types() {
		count(t.MergeTask, nil)
	}
	return count
}
