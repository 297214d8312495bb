package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// The backlog that a round works off, and the slots that do it: a worker's default.
const backlog, slots = 20_000, 8

// writing is the least that a task which writes pays: a transaction of its own.
const writing = worker.Type[int64]("writing")

func write(ctx context.Context, task worker.Task, _ int64) error {
	return task.Finish(ctx, func(context.Context, worker.Tx) error { return nil })
}

// bareAsynq is a process that works off a backlog on one queue, and prints how many seconds that took.
func bareAsynq() {
	redis, err := asynq.ParseRedisURI("redis-socket://" + os.Args[2])
	if err != nil {
		panic(err)
	}
	var (
		handled atomic.Int64
		first   time.Time
		took    = make(chan time.Duration)
	)
	server := asynq.NewServer(redis, asynq.Config{Concurrency: slots, LogLevel: asynq.ErrorLevel})
	err = server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		switch handled.Add(1) {
		case 1:
			first = time.Now()
		case backlog:
			took <- time.Since(first)
		}
		return nil
	}))
	if err != nil {
		panic(err)
	}
	fmt.Print((<-took).Seconds())
}

// site has a client, beside its processes.
type site struct {
	*testbed.Site
	b      *testing.B
	client *sluice.Client
}

func newSite(b *testing.B) site {
	s := site{Site: testbed.NewSite(b), b: b}
	var err error
	s.client, err = sluice.NewClient(b.Context(), sluice.ClientOptions{DatabaseURL: s.DatabaseURL, RedisURL: s.Redis.URL(), Log: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, s.client.Close()) })
	return s
}

// Start first forgets the benchmark's own peak of memory, which Linux would count as the new process's.
func (s site) Start(args ...string) *testbed.Process {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // on Linux
	return s.Site.Start(args...)
}

// fill enqueues a backlog from as many goroutines as a worker has slots, and returns the rate.
func (s site) fill(enqueue func() error) float64 {
	var producers errgroup.Group
	began := time.Now()
	for range slots {
		producers.Go(func() (err error) {
			for i := 0; i < backlog/slots && err == nil; i++ {
				err = enqueue()
			}
			return err
		})
	}
	require.NoError(s.b, producers.Wait())
	return backlog / time.Since(began).Seconds()
}

// rates are those of one backlog, by the second.
type rates struct{ enqueued, done float64 }

func (s site) bare() rates {
	redis := testbed.OpenRedis(s.b, s.Redis.URL())
	client := asynq.NewClientFromRedisClient(connect.FullClient(redis))
	enqueued := s.fill(func() error { _, err := client.Enqueue(asynq.NewTask("empty", nil)); return err })
	seconds, err := strconv.ParseFloat(s.Run(0, "bare-asynq", s.Redis.Socket()).Stdout, 64)
	require.NoError(s.b, err)
	require.NoError(s.b, redis.Do(s.b.Context(), "flushall").Err())
	return rates{enqueued, backlog / seconds}
}

// load is what a backlog cost the servers, for each task.
type load struct{ commits, walBytes, redisCommands float64 }

func (s site) load() load {
	return load{
		testbed.Value[float64](s.b, s.DB, `select pg_snapshot_xmax(pg_current_snapshot())::text::float8`) / backlog,
		testbed.Value[float64](s.b, s.DB, `select (pg_current_wal_insert_lsn() - '0/0')::float8`) / backlog,
		s.redisCalls() / backlog,
	}
}

// redisCalls counts the scripts that were run, which are all that asynq sends for a task.
func (s site) redisCalls() (calls float64) {
	info := testbed.OpenRedis(s.b, s.Redis.URL()).InfoMap(s.b.Context(), "commandstats")
	_, _ = fmt.Sscanf(info.Item("Commandstats", "cmdstat_evalsha"), "calls=%f", &calls) // none yet
	return calls
}

// recorded has workers work off a backlog, from the start of the first attempt to the end of the last.
func (s site) recorded(taskType worker.Type[int64], workers int) (_ rates, peak float64) {
	began := testbed.Value[time.Time](s.b, s.DB, `select now()`)
	enqueued := s.fill(func() error { _, err := s.client.Enqueue(s.b.Context(), taskType.Request(0)); return err })
	processes := make([]*testbed.Process, workers)
	for i := range processes {
		processes[i] = s.Start("worker")
	}
	redis := connect.FullClient(s.OpenRedis()) // which is cheaper to ask, as often as this does
	testbed.Until(s.b, "the queue is empty", func() bool { return redis.Exists(s.b.Context(), "asynq:{"+string(taskType)+"}:pending").Val() == 0 })
	testbed.UntilSQL(s.b, s.DB, `select not exists (select from sluice.task where status <> 'FINISHED')`)
	for _, process := range processes {
		process.Signal(syscall.SIGTERM)
		peak = max(peak, process.PeakMegabytes())
	}
	var attempts, seconds float64
	require.NoError(s.b, s.DB.NewRaw(`select count(*)::float8, date_part('epoch', max(end_datetime) - min(start_datetime)) from sluice.task_attempt where start_datetime > ?`,
		began).Scan(s.b.Context(), &attempts, &seconds))
	require.InDelta(s.b, backlog, attempts, 0)
	return rates{enqueued, backlog / seconds}, peak
}

// remember fills the tables as a million finished tasks would have.
func (s site) remember() {
	testbed.Exec(s.b, s.DB, `
		insert into sluice.task (id, type, queue, status, outcome, attempts, create_datetime)
		select 'c' || lpad(n::text, 19, '0'), 'empty', 'empty', 'FINISHED', 'ok', 1, now() - interval '1s' * (1e6 - n) from generate_series(1, 1000000) n;
		insert into sluice.task_attempt (id, task_id, number, worker, start_datetime, lease_datetime, end_datetime, result)
		select id, id, 1, 'gone', create_datetime, create_datetime, create_datetime, 'finished' from sluice.task`)
	testbed.Exec(s.b, s.DB, `vacuum analyze sluice.task, sluice.task_attempt`)
	testbed.Exec(s.b, s.DB, `checkpoint`)
}

func BenchmarkEmptyTasks(b *testing.B) {
	old := newSite(b)
	old.remember()
	measure(b, *rounds, func() figures {
		s := newSite(b)
		bare, before := s.bare(), s.load()
		ours, peak := s.recorded(empty, 1)
		after := s.load()
		later, _ := old.recorded(empty, 1)
		return figures{
			"tasks/s": ours.done, "asynq-tasks/s": bare.done, "of-asynq": ours.done / bare.done, "after-a-million": later.done / ours.done,
			"enqueues/s": ours.enqueued, "enqueues-of-asynq": ours.enqueued / bare.enqueued, "peak-MB": peak,
			"commits/task": after.commits - before.commits, "WAL-B/task": after.walBytes - before.walBytes,
			"Redis-calls/task": after.redisCommands - before.redisCommands,
		}
	})
}

func BenchmarkTasksThatWrite(b *testing.B) {
	measure(b, *rounds, func() figures {
		s := newSite(b)
		bare := s.bare()
		ours, peak := s.recorded(writing, 1)
		return figures{"tasks/s": ours.done, "of-asynq": ours.done / bare.done, "peak-MB": peak}
	})
}
