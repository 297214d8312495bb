package bench

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

var rounds = flag.Int("rounds", 5, "how often each figure is measured")

const empty = worker.Type[int64]("empty")

func TestMain(m *testing.M) {
	testbed.MainOf(m, func() {
		if bare := map[string]func(){"bare-asynq": bareAsynq, "bare-endpoint": bareEndpoint}[os.Args[1]]; bare != nil {
			bare()
			return
		}
		sluice.Main(sluice.Options{Handlers: []worker.Handler{
			empty.Handler(func(context.Context, worker.Task, int64) error { return nil }), writing.Handler(write), probe.Handler(answer),
		}})
	})
}

// figures are those of one round, by their units.
type figures map[string]float64

// measure reports the median of each figure over so many rounds.
func measure(b *testing.B, rounds int, round func() figures) {
	all := map[string][]float64{}
	for range rounds {
		for unit, value := range round() {
			all[unit] = append(all[unit], value)
		}
	}
	for unit, values := range all {
		b.ReportMetric(median(values), unit)
	}
	b.ReportMetric(0, "ns/op")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}
