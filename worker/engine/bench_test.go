package engine

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// Each of these reports one delay as ns/op, with the default settings. Run them with -benchtime 3x.

const backlog = 200_000

// defaultBed has a backlog of that many tasks, each with its message in Redis.
func defaultBed(b *testing.B, tasks int, fn handle) *bed {
	bed := newBed(b, fn)
	bed.Engine = &Engine{db: bed.db, redis: bed.redis, log: slog.New(slog.DiscardHandler)}
	bed = bed.peer(job.Handler(fn))
	bed.start("", make([]string, tasks)...)
	for sent := 1; sent > 0; {
		sent = bed.dispatch()
	}
	return bed
}

// busy is a handler that takes 50 ms, and tells when it starts on the argument "probe".
func busy(started Signal) handle {
	return func(ctx context.Context, _ worker.Task, arg string) error {
		if arg == "probe" {
			started.Raise()
		}
		_ = timing.Sleep(ctx, 50*time.Millisecond)
		return nil
	}
}

func BenchmarkTopPriorityBehindABacklog(b *testing.B) {
	started := NewSignal()
	bed := defaultBed(b, backlog, busy(started))
	bed.work()
	bed.until(`select count(*) > 1000 from sluice.task_attempt`) // long enough for several passes of the reconciler
	for b.Loop() {
		bed.enqueue("probe", worker.WithPriority(MaxPriority))
		testbed.Receive(b, started)
	}
	b.ReportMetric(float64(bed.count(`sluice.task where dispatch > 1`)), "copies")
}

// The short backlog is the worse case: its messages have only just been sent, so they do not count as lost at once.
func BenchmarkResumeAfterFLUSHALL(b *testing.B) {
	for _, tasks := range []int{200, backlog} {
		b.Run(fmt.Sprint("backlog=", tasks), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				bed := defaultBed(b, tasks, busy(nil))
				stop := bed.work()
				bed.until(`select count(*) >= 20 from sluice.task_attempt`)
				require.NoError(b, bed.redis.Do(b.Context(), "flushall").Err())
				b.StartTimer()
				bed.until(`select exists (select from sluice.task_attempt where (select dispatch from sluice.task where id = task_id) > 1)`)
				b.StopTimer()
				stop()
				b.StartTimer()
			}
		})
	}
}

func BenchmarkCancelReachesAHandler(b *testing.B) {
	started, stopped := NewSignal(), NewSignal()
	bed := defaultBed(b, 0, func(ctx context.Context, _ worker.Task, _ string) error {
		started.Raise()
		<-ctx.Done()
		stopped.Raise()
		return ctx.Err()
	})
	bed.work()
	client := bed.peer()
	for b.Loop() {
		b.StopTimer()
		id := client.enqueue("")
		testbed.Receive(b, started)
		b.StartTimer()
		client.cancelTask(id)
		testbed.Receive(b, stopped)
	}
}

func BenchmarkADeadWorkersTaskRunsAgain(b *testing.B) {
	started := NewSignal()
	bed := defaultBed(b, 0, busy(started))
	for b.Loop() {
		bed.claimAndDie(bed.enqueue("probe"))
		stop := bed.work()
		testbed.Receive(b, started)
		b.StopTimer()
		stop()
		b.StartTimer()
	}
}
