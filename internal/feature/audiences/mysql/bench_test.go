package mysql_test

import (
	"database/sql"
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/mysql"
	"github.com/sluice/sluice/internal/testbed"
)

var members = flag.Int("members", 1_000_000, "how many members the benchmark reads, at most a million")

// "bare" reads the keys with the client and drops them. "scan" is the driver, from its login on. "dry" is the task of a dry
// run, which also copies the keys into PostgreSQL and diffs them there. "first" is that of the first real run, which also
// stores a million members. Run it with -benchtime 1x.
func BenchmarkAMillionMembers(b *testing.B) {
	const rounds = 5
	db := newDatabase(b, numbered(strconv.Itoa(*members)))
	readBare := func() (n int) {
		rows, err := db.QueryContext(b.Context(), `select id from leads where hot`)
		require.NoError(b, err)
		defer rows.Close()
		for key := new(sql.RawBytes); err == nil && rows.Next(); n++ {
			err = rows.Scan(key)
		}
		require.NoError(b, rows.Err())
		return n
	}
	readScan := func() (n int) {
		reader, err := mysql.Open(b.Context(), db.url, dataset.Dataset{Spec: dataset.Spec{Table: "leads", Key: "id"}}, shanghai)
		require.NoError(b, err)
		defer reader.Close(b.Context())
		hot := rule.Condition{Op: rule.OneOf, Field: &rule.Field{Name: "hot", Type: rule.Boolean}, Values: []string{"true"}}
		require.NoError(b, reader.Scan(b.Context(), dataset.Query{Where: hot}, func(dataset.Row) error { n++; return nil }))
		return n
	}
	seconds := func(read func() int) float64 {
		began := time.Now()
		require.Equal(b, *members, read())
		return time.Since(began).Seconds()
	}
	readBare() // warms the server
	var bare, scan, peak float64
	for range rounds {
		bare += seconds(readBare) / rounds
		scan += seconds(readScan) / rounds
	}
	site := siteWithAudience(b, db.url, "leads")
	selection := func(flags ...string) float64 {
		process := site.Start(append([]string{"run", "audience/hot", "--json"}, flags...)...)
		peak = max(peak, process.PeakMegabytes())
		run := testbed.JSON[struct {
			ID       string
			Selected int
		}](b, process.Wait())
		require.Equal(b, *members, run.Selected)
		return testbed.Value[float64](b, site.DB, `
			select extract(epoch from max(a.end_datetime) - min(a.start_datetime)) from sluice.task join sluice.task_attempt a on task_id = task.id
			where run_id = ? and type = 'AUDIENCE_SELECT'`, run.ID)
	}
	b.ReportMetric(bare, "bare-s")
	b.ReportMetric(scan/bare, "scan/bare")
	b.ReportMetric(selection("--dry-run")/bare, "dry/bare")
	b.ReportMetric(selection()/bare, "first/bare")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(0, "ns/op")
}
