package bench

import (
	"bytes"
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
)

var ownArchives = flag.String("archives", "", "a folder of archives for the benchmark Sync, in place of a made-up one")

// About as many rows, and as wide, as a contributor's real repository has.
const days, jobsADay, padding = 40, 1000, 300

func generate(b *testing.B, seed uint64, first time.Time, days int) string {
	repository, err := sample.Generate(sample.Shape{Seed: seed, First: first, Days: days, Jobs: jobsADay, Padding: padding})
	require.NoError(b, err)
	dir := filepath.Join(b.TempDir(), "data")
	require.NoError(b, repository.Write(dir))
	return dir
}

func year(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }

// sync times the whole command, from a checkpoint on.
func (s site) sync(dir string) (seconds, peak float64) {
	testbed.Exec(s.b, s.DB, `checkpoint`)
	command := s.Start("sync", dir, "--as", "example.com/bench/data")
	began := time.Now()
	peak, seconds = command.PeakMegabytes(), time.Since(began).Seconds()
	result := command.Wait()
	require.Zero(s.b, result.Status, result.Stdout+result.Stderr)
	return seconds, peak
}

// floor is what PostgreSQL alone needs to COPY the finished rows into the same tables, on two connections.
func (s site) floor() (seconds float64) {
	ctx, tables := s.b.Context(), [][]string{{"job_source", "company"}, {"job", "company_source"}}
	conns, dumps := make([]*pgconn.PgConn, len(tables)), map[string]*bytes.Buffer{}
	for i := range conns {
		var err error
		conns[i], err = pgconn.Connect(ctx, s.DatabaseURL)
		require.NoError(s.b, err)
		defer conns[i].Close(ctx)
		for _, table := range tables[i] {
			dumps[table] = &bytes.Buffer{}
			_, err = conns[i].CopyTo(ctx, dumps[table], `copy `+table+` to stdout (format binary)`)
			require.NoError(s.b, err)
			testbed.Exec(s.b, s.DB, `truncate `+table)
		}
	}
	testbed.Exec(s.b, s.DB, `checkpoint`)
	var both errgroup.Group
	began := time.Now()
	for i, conn := range conns {
		both.Go(func() (err error) {
			for _, table := range tables[i] {
				if _, err := conn.CopyFrom(ctx, dumps[table], `copy `+table+` from stdin (format binary)`); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(s.b, both.Wait())
	return time.Since(began).Seconds()
}

func BenchmarkSync(b *testing.B) {
	dir := *ownArchives
	if dir == "" {
		dir = generate(b, 1, year(2025), days)
	}
	measure(b, *rounds, func() figures {
		s := newSite(b)
		first, peak := s.sync(dir)
		again, _ := s.sync(dir)
		floor := s.floor()
		return figures{"s": first, "floor-s": floor, "of-floor": first / floor, "nothing-new-%": 100 * again / first, "peak-MB": peak}
	})
}

func BenchmarkSyncOfTenTimesAsMuch(b *testing.B) {
	small, large := generate(b, 1, year(2020), days), generate(b, 1, year(2020), 10*days)
	day := generate(b, 2, year(2026), 1) // of jobs that are all known, which is the dearer case
	measure(b, *rounds, func() figures {
		short, s := newSite(b), newSite(b)
		before, _ := short.sync(small)
		tenfold, peak := s.sync(large)
		after, _ := newSite(b).sync(small)
		full, _ := s.sync(day)
		empty, _ := newSite(b).sync(day)
		return figures{
			"times-as-long": tenfold / ((before + after) / 2), "floor-times-as-long": s.floor() / short.floor(),
			"peak-MB": peak, "one-more-day": full / empty,
		}
	})
}
