package spark_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

var members = flag.Int("members", 3_000_000, "the size of the audience in BenchmarkDiffInsideSpark, a multiple of 200")

// One member in 200 leaves and as many enter, in a Parquet table and in one of PostgreSQL's. The times are those of the
// tasks that select, diff and change the members. Run it with -benchtime 1x -timeout 0.
func BenchmarkDiffInsideSpark(b *testing.B) {
	moving := *members / 200
	leads := func(hot string) string {
		return fmt.Sprintf(`select n as id, concat('lead ', n) as name, %s as hot from upto(%d)`, hot, *members+moving)
	}
	s := newSite(b, leads(fmt.Sprint("n <= ", *members)))
	s.run(0, "here")
	s.run(0, "there")
	everyKey := s.relay.Sent()
	s.fill(leads(fmt.Sprintf("n > %d or n %% 200 <> 0", *members)))
	testbed.Exec(b, s.DB, `vacuum analyze`)
	testbed.Exec(b, s.DB, `checkpoint`)

	here := s.run(0, "here")
	before := s.relay.Sent()
	process := s.Start("run", "audience/there", "--json")
	there := s.await(0, process)
	s.requireSame(here, there)
	require.Equal(b, movement{*members, moving, moving}, there.movement)
	require.Equal(b, 2*moving, there.Counters.Returned)

	seconds := func(r report) float64 {
		return testbed.Value[float64](b, s.DB, `
			select extract(epoch from a.end_datetime - a.start_datetime) from sluice.task join sluice.task_attempt a on task_id = task.id
			where run_id = ? and type = 'AUDIENCE_SELECT'`, r.ID)
	}
	b.ReportMetric(float64(there.Counters.Returned), "rows-back")
	b.ReportMetric(float64(s.relay.Sent()-before)/float64(everyKey), "bytes-back/first-run's")
	b.ReportMetric(seconds(there), "spark-s")
	b.ReportMetric(seconds(there)/seconds(here), "spark/postgres")
	b.ReportMetric(process.PeakMegabytes(), "peak-MB")
	b.ReportMetric(0, "ns/op")
}
