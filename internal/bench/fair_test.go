package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
)

// The audience's receiver answers each call after answerTime, so the run lasts for minutes.
const members, answerTime = 10_000, time.Second

// serveWithAudience starts `sluice up`. The function that it returns starts the audience's run, and returns at its first call.
func (s site) serveWithAudience() (up *testbed.Process, startAudience func()) {
	var called atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		called.Store(true)
		<-time.After(answerTime)
	}))
	s.b.Cleanup(receiver.Close)
	testbed.Exec(s.b, s.DB, `create table leads as select id from generate_series(1, ?) id`, members)
	s.Apply(0, `{kind: Dataset, name: leads, spec: {table: leads, key: id}}`, `
kind: Audience
name: slow
spec:
  dataset: leads
  rule: {combinator: and, rules: [{field: id, operator: notNull}]}
  onEnter: [{action: http, with: {url: "`+receiver.URL+`"}}]`)
	up = s.Start("up", "--listen", "127.0.0.1:0")
	testbed.UntilSQL(s.b, s.DB, `select count(distinct role) = 2 from sluice.process`)
	return up, func() {
		s.Run(0, "run", "audience/slow", "--detach")
		testbed.Until(s.b, "the receiver has had a call", called.Load)
	}
}

// stopBesideAudience ends a round, which counts only if the audience was delivering throughout.
func (s site) stopBesideAudience(up *testbed.Process) {
	require.Equal(s.b, "running", testbed.Value[string](s.b, s.DB, `select status from sluice.run where resource = 'audience/slow'`))
	up.Signal(syscall.SIGKILL)
	up.Wait()
}

// The sync is of two days of 50 jobs. Each time is the median of five, under as many origins.
func BenchmarkSmallSyncBesideASlowAudience(b *testing.B) {
	repository, err := sample.Generate(sample.Shape{Seed: 1, First: year(2025), Days: 2, Jobs: 50})
	require.NoError(b, err)
	dir := filepath.Join(b.TempDir(), "data")
	require.NoError(b, repository.Write(dir))
	measure(b, *rounds, func() figures {
		s := newSite(b)
		up, startAudience := s.serveWithAudience()
		syncs := func(user string) float64 {
			seconds := make([]float64, 5)
			for i := range seconds {
				began := time.Now()
				s.Run(0, "sync", dir, "--as", fmt.Sprintf("example.com/%s/data%d", user, i))
				seconds[i] = time.Since(began).Seconds()
			}
			return median(seconds)
		}
		alone := syncs("alone")
		startAudience()
		beside := syncs("beside")
		s.stopBesideAudience(up)
		return figures{"alone-s": alone, "beside-s": beside, "times-alone": beside / alone}
	})
}

// A firing is missed if it has no run that succeeded. Its delay is from its time until the end of that run.
func BenchmarkScheduleBesideASlowAudience(b *testing.B) {
	const every = 2 * time.Second
	measure(b, min(*rounds, 3), func() figures {
		s := newSite(b)
		up, startAudience := s.serveWithAudience()
		s.Apply(0, `{kind: Script, name: often, spec: {sql: select 1, schedule: {every: `+every.String()+`}}}`)
		watch := func(firings int) (missed, delay float64) {
			from := time.Now().Truncate(every).Add(every)
			to := from.Add(time.Duration(firings) * every)
			<-time.After(time.Until(to.Add(every)))
			var ran float64
			require.NoError(b, s.DB.NewRaw(`
				select count(*)::float8, coalesce(date_part('epoch', avg(end_datetime - fire_datetime)), 0) from sluice.run
				where resource = 'script/often' and status = 'succeeded' and fire_datetime >= ? and fire_datetime < ?`, from, to).Scan(b.Context(), &ran, &delay))
			return float64(firings) - ran, delay
		}
		_, alone := watch(5)
		startAudience()
		missed, beside := watch(15) // which spans a change of the deliveries' turns
		s.stopBesideAudience(up)
		return figures{"missed-of-15": missed, "delay-s": beside, "delay-times-alone": beside / alone}
	})
}
