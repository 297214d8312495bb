package audience_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// Each of these takes its own measurements. Run them with -benchtime 1x -timeout 0.

// await starts a run for the workers, and waits for it however long it takes.
func (s *site) await(flags ...string) report {
	id := s.run(0, append(flags, "--detach")...).ID
	for !testbed.Value[bool](s.t, s.DB, `select end_datetime is not null from sluice.run where id = ?`, id) {
		<-time.After(100 * time.Millisecond)
	}
	return s.command(0, "runs", "show", id)
}

// seconds is the time from the first attempt at a run's tasks of that type to the end of the last.
func (s *site) seconds(r report, taskType string) float64 {
	return testbed.Value[float64](s.t, s.DB, `
		select extract(epoch from max(a.end_datetime) - min(a.start_datetime)) from sluice.task join sluice.task_attempt a on task_id = task.id
		where run_id = ? and type = ?`, r.ID, taskType)
}

// Three workers deliver to a receiver that takes 1.8% of the span to answer. The share that is used is the time that
// the calls of so many spans may take, over the time that they took.
func BenchmarkAllowanceUsed(b *testing.B) {
	for _, c := range []struct {
		calls, spans int
		per          time.Duration
	}{{10, 15, time.Second}, {200, 15, time.Second}, {100, 6, 3 * time.Second}, {2000, 3, time.Minute}} {
		for _, smooth := range []bool{false, true} {
			b.Run(fmt.Sprintf("per=%s/calls=%d/smooth=%t", c.per, c.calls, smooth), func(b *testing.B) {
				s, enough, wanted := newSite(b, 20_000), make(chan struct{}), int64(c.calls*(c.spans+1))
				s.apply(leads, limitOf(fmt.Sprintf("calls: %d, per: %s, smooth: %t", c.calls, c.per, smooth)), audienceOf(limitedEnter))
				var seen atomic.Int64
				s.answers(func(context.Context, http.ResponseWriter, call) {
					if seen.Add(1) == wanted {
						close(enough)
					}
					<-time.After(c.per * 18 / 1000)
				})
				s.workers(3)
				s.run(0, "--detach")
				<-enough

				calls := s.take()
				var took time.Duration
				for i := range c.calls {
					took += calls[i+c.spans*c.calls].at.Sub(calls[i].at) / time.Duration(c.calls)
				}
				require.LessOrEqual(b, busiest(calls, c.per), c.calls)
				b.ReportMetric(100*float64(c.spans)*c.per.Seconds()/took.Seconds(), "%used")
				b.ReportMetric(float64(busiest(calls, c.per)), "most/span")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// bareDiff is the least that finds who enters and who leaves: one statement, in the server that has both tables.
const bareDiff = `
	set local work_mem = '64MB';
	create temporary table moves on commit drop as
	select key, now.key is null as leaves
	from (select id::text collate "C" as key from leads where hot) now
		full join (select key from sluice.member where audience_id = 1) before using (key)
	where now.key is null or before.key is null`

// Of 3 million members, 15,000 leave and as many enter. "dry" is the task that selects and diffs. "whole" is the one
// that also reads the records of those who enter, freezes the diff, changes the members and makes their steps due.
func BenchmarkDiffOfThreeMillion(b *testing.B) {
	const members, moving = 3_000_000, 15_000
	s := newSite(b, 0)
	s.define(hookEnter, hookLeave)
	s.run(0)
	s.exec(`
		insert into leads select id, 'lead ' || id, id > ?0 or id % (?0 / ?1) <> 0 from generate_series(1, ?0 + ?1) id;
		alter table leads add primary key (id);
		insert into sluice.member select 1, id::text, 1 from generate_series(1, ?0) id`, members, moving)
	s.exec(`vacuum analyze`)
	s.exec(`checkpoint`)
	s.workers(1)

	var bare, dry float64
	const rounds = 3
	for range rounds {
		began := time.Now()
		s.exec(bareDiff)
		bare += time.Since(began).Seconds() / rounds
		dry += s.seconds(s.await("--dry-run"), "AUDIENCE_SELECT") / rounds
	}
	r := s.await()
	require.Equal(b, movement{members, moving, moving, 2 * moving, 0}, r.movement)
	s.Run(0, "task", "enqueue", "peak")
	b.ReportMetric(bare, "bare-s")
	b.ReportMetric(dry/bare, "dry/bare")
	b.ReportMetric(s.seconds(r, "AUDIENCE_SELECT")/bare, "whole/bare")
	b.ReportMetric(testbed.Value[float64](b, s.DB, `select (counters->>'kB')::float8 / 1000 from sluice.task where type = 'peak'`), "peak-MB")
	b.ReportMetric(0, "ns/op")
}

// peakMemory counts the most that its worker has had resident, as Linux tells it.
func peakMemory(ctx context.Context, task worker.Task, _ any) error {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return worker.Permanent(err)
	}
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		var kB int64
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		_, err := fmt.Sscan(line, &kB)
		tx.Count("kB", kB)
		return err
	})
}

// firstRun delivers to a receiver that does nothing, with one worker: 8 tasks at once, of 8 calls each.
func firstRun(b *testing.B, members int, url string) (selecting, delivering float64) {
	s := newSite(b, members)
	s.URL = url
	s.define(hookEnter)
	process := s.workers(1)[0]
	defer process.Signal(syscall.SIGKILL)
	r := s.await()
	require.Equal(b, members, r.Delivered)
	return s.seconds(r, "AUDIENCE_SELECT"), s.seconds(r, "AUDIENCE_DELIVER")
}

func sink(b *testing.B) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	b.Cleanup(server.Close)
	return server.URL
}

// The time for each member at 400,000 over that at 100,000, which is 1 where a run scales linearly.
func BenchmarkFirstRunScales(b *testing.B) {
	url := sink(b)
	smallSelect, smallDeliver := firstRun(b, 100_000, url)
	largeSelect, largeDeliver := firstRun(b, 400_000, url)
	b.ReportMetric(largeSelect/smallSelect/4, "select-growth")
	b.ReportMetric(largeDeliver/smallDeliver/4, "deliver-growth")
	b.ReportMetric(largeSelect+largeDeliver, "large-s")
	b.ReportMetric(0, "ns/op")
}

// The bare client posts one constant body of the same size, 64 at once too, before the run and after it.
func BenchmarkRecordedDeliveryAgainstABareClient(b *testing.B) {
	const members, lanes = 128_000, 64
	const body = `{"type":"audience.entered","timestamp":"2026-03-01T09:00:00.123456789+08:00","data":{"audience":"hot",` +
		`"key":"100000","sequence":100000,"record":{"id":100000,"name":"lead 100000","hot":true},"ext":{}}}`
	url, client := sink(b), &http.Client{Transport: action.NewTransport()}
	defer client.CloseIdleConnections()
	bare := func() float64 {
		var group errgroup.Group
		began := time.Now()
		for range lanes {
			group.Go(func() (err error) {
				for i := 0; i < members/lanes && err == nil; i++ {
					err = post(b.Context(), client, url, body)
				}
				return err
			})
		}
		require.NoError(b, group.Wait())
		return members / time.Since(began).Seconds()
	}
	before := bare()
	_, delivering := firstRun(b, members, url)
	bareRate := (before + bare()) / 2
	b.ReportMetric(bareRate, "bare/s")
	b.ReportMetric(members/delivering, "recorded/s")
	b.ReportMetric(members/delivering/bareRate, "recorded/bare")
	b.ReportMetric(0, "ns/op")
}
