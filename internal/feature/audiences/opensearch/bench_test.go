package opensearch_test

import (
	"encoding/json"
	"flag"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

var members = flag.Int("members", 1_000_000, "the size of the audience in BenchmarkAMillionMembersAgainstABareRead")

// bareRead is the least that gets the keys: a scroll over doc values, in pages of the same size.
func bareRead(i index) (keys int) {
	const wanted = "filter_path=_scroll_id,hits.hits.fields"
	answer := i.ask(http.MethodPost, "/_search?scroll=1m&"+wanted,
		`{"query": {"range": {"id": {"gt": 0}}}, "size": 10000, "sort": ["_doc"], "stored_fields": "_none_", "docvalue_fields": ["id"]}`)
	for {
		var page struct {
			ID   string `json:"_scroll_id"`
			Hits struct {
				Hits []struct{ Fields struct{ ID [1]int64 } }
			}
		}
		require.NoError(i.t, json.Unmarshal(answer, &page))
		if keys += len(page.Hits.Hits); len(page.Hits.Hits) == 0 {
			return keys
		}
		answer = testbed.AskOpenSearch(i.t, http.MethodPost, i.server+"/_search/scroll?"+wanted, `{"scroll": "1m", "scroll_id": "`+page.ID+`"}`)
	}
}

// Each time is that of a whole process. "preview" streams and counts the keys; "dry" also copies them to PostgreSQL and
// diffs them. Run it with -benchtime 1x -timeout 0.
func BenchmarkAMillionMembersAgainstABareRead(b *testing.B) {
	const batch, rounds = 20_000, 3
	i := newIndex(b, "", `"id": {"type": "long"}`)
	for first := 1; first <= *members; first += batch {
		i.put(first, series(first, min(batch, *members-first+1), `{"id": %d}`)...)
	}
	i.ask(http.MethodPost, "/_forcemerge", "") // so that no merge runs beside a read
	site := testbed.NewSite(b).With("SLUICE_SECRET_SEARCH_URL=" + i.server)
	site.Apply(0, connectionYAML, datasetYAML(i.name, ""), audienceYAML(positive))

	var peak float64
	timed := func(args ...string) float64 {
		began := time.Now()
		process := site.Start(append(args, "audience/all", "--json")...)
		peak = max(peak, process.PeakMegabytes())
		took, result := time.Since(began).Seconds(), process.Wait()
		found := testbed.JSON[struct{ Count, Selected int }](b, result)
		require.Equal(b, *members, found.Count+found.Selected, result.Stderr)
		return took
	}
	bareRead(i) // these two warm the server up
	timed("preview")
	var bare, preview, dry float64
	for range rounds {
		began := time.Now()
		require.Equal(b, *members, bareRead(i))
		bare += time.Since(began).Seconds()
		preview += timed("preview")
		dry += timed("run", "--dry-run")
	}
	b.ReportMetric(bare/rounds, "bare-s")
	b.ReportMetric(preview/bare, "preview/bare")
	b.ReportMetric(dry/bare, "dry/bare")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(0, "ns/op")
}
