package handlers

import (
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/worker"
)

// Trigger handles KG_TRIGGER: it asks an extractor to start, and keeps the id that it answers with.
func Trigger(extractions *extraction.Service) worker.Handler {
	return handle(extraction.TriggerTask, extractions.Trigger)
}

// TimeOut handles KG_TIMEOUT: it fails an extraction whose extractor has fallen silent.
func TimeOut() worker.Handler { return extraction.TimeoutTask.Handler(extraction.TimeOut) }

// SyncGraph handles KG_SYNC: it brings a graph's target in line with what is published.
func SyncGraph(graphs *graph.Service) worker.Handler {
	return handle(graph.SyncTask, graphs.Sync)
}
