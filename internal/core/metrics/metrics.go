// Package metrics has a process's registry, and the gauges that each scrape reads from the database. A package that counts
// something keeps those series in its own metrics.go. Every label is bounded by the binary, or by the resources that exist.
package metrics

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
)

// New returns a registry with the series of the process itself.
func New(client connect.Redis) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(redisUp(client))
	return registry
}

// Counter registers a counter. Start each known series at zero, so that its first count shows as an increase.
func Counter(registry prometheus.Registerer, name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// CollectGauges has each scrape read the core's gauges from the database, and these.
func CollectGauges(registry prometheus.Registerer, db *bun.DB, log *slog.Logger, gauges []Gauge) {
	registry.MustRegister(newGaugeCollector(db, log, gauges))
}
