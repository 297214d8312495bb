package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/worker"
)

// probe is given the time at which its enqueue began, and logs how long ago that was.
const probe = worker.Type[int64]("probe")

func answer(_ context.Context, _ worker.Task, asked int64) error {
	_, err := fmt.Fprintf(os.Stderr, "probe %d took %f\n", asked, time.Since(time.Unix(0, asked)).Seconds()*1000)
	return err
}

func BenchmarkFromEnqueueToStart(b *testing.B) {
	s := newSite(b)
	process := s.Start("worker")
	process.Logged("worker started")
	delays := make([]float64, 40**rounds)
	for i := range delays {
		<-time.After(100*time.Millisecond + rand.N(100*time.Millisecond)) // so that it is idle, at any point of its polling
		asked := time.Now().UnixNano()
		_, err := s.client.Enqueue(b.Context(), probe.Request(asked))
		require.NoError(b, err)
		delays[i], err = strconv.ParseFloat(process.Logged(fmt.Sprint("probe ", asked, " took ")), 64)
		require.NoError(b, err)
	}
	measure(b, 1, func() figures { return figures{"p50-ms": median(delays), "p95-ms": delays[len(delays)*95/100]} })
}

// The cost of starting and stopping is that of a short life, and is taken from that of a long one.
func BenchmarkIdle(b *testing.B) {
	const span = 10 * time.Second
	s := newSite(b)
	live := func(length time.Duration) (cpu time.Duration, peak float64) {
		up := s.Start("up", "--listen", "127.0.0.1:0")
		up.Logged("worker started")
		<-time.After(length)
		up.Signal(syscall.SIGTERM)
		return up.CPU(), up.PeakMegabytes()
	}
	measure(b, min(*rounds, 3), func() figures {
		short, _ := live(time.Second)
		long, peak := live(time.Second + span)
		return figures{"%-of-a-core": 100 * (long - short).Seconds() / span.Seconds(), "peak-MB": peak}
	})
}
