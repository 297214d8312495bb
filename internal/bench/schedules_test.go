package bench

import (
	"flag"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testbed"
)

var schedules = flag.Int("schedules", 2000, "how many scripts come due in the same minute")

// bareScripts runs each script in a session of its own, as many at once as a worker does, and returns the seconds that took.
func bareScripts(b *testing.B, url string) float64 {
	var sessions errgroup.Group
	sessions.SetLimit(slots)
	began := time.Now()
	for range *schedules {
		sessions.Go(func() error {
			conn, err := pgconn.Connect(b.Context(), url)
			if err != nil {
				return err
			}
			defer conn.Close(b.Context())
			return conn.Exec(b.Context(), `begin; select 1; commit`).Close()
		})
	}
	require.NoError(b, sessions.Wait())
	return time.Since(began).Seconds()
}

// The time is from the minute at which the scripts come due until the last of their runs has ended.
func BenchmarkEveryMinuteScripts(b *testing.B) {
	scripts := make([]string, *schedules)
	for i := range scripts {
		scripts[i] = fmt.Sprintf(`{kind: Script, name: s%d, spec: {sql: select 1, schedule: {cron: "* * * * *"}}}`, i)
	}
	measure(b, min(*rounds, 3), func() figures {
		s := newSite(b)
		s.Apply(0, scripts...)
		bare := bareScripts(b, s.DatabaseURL)
		due := time.Now().Add(time.Minute + 5*time.Second).Truncate(time.Minute) // which leaves time to start
		testbed.Exec(b, s.DB, `update sluice.schedule set next_datetime = ?`, due)
		up := s.Start("up", "--listen", "127.0.0.1:0")
		<-time.After(time.Until(due))
		for testbed.Value[int](b, s.DB, `select count(end_datetime) from sluice.run where fire_datetime = ?`, due) < *schedules {
			require.Less(b, time.Since(due), 5*time.Minute, "the runs have not ended")
			<-time.After(250 * time.Millisecond) // asking more often would take CPU from the runs
		}
		up.Signal(syscall.SIGTERM)
		require.Equal(b, *schedules, testbed.Value[int](b, s.DB,
			`select count(*) from sluice.task join sluice.run on run.id = run_id where fire_datetime = ? and task.outcome = 'ok'`, due))
		seconds := testbed.Value[float64](b, s.DB, `select date_part('epoch', max(end_datetime) - ?0::timestamptz) from sluice.run where fire_datetime = ?0`, due)
		return figures{
			"s": seconds, "times-bare-sessions": seconds / bare, "of-20s-for-2000": seconds / float64(*schedules) * 2000 / 20,
			"Sluice-CPU-ms/script": up.CPU().Seconds() * 1000 / float64(*schedules),
		}
	})
}
