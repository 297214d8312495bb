package dashboards_test

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

const resources = `
kind: Limit
name: crm
spec: {calls: 1, per: 50ms}
---
kind: Audience
name: everyone
spec:
  dataset: companies
  rule: {combinator: and, rules: [{field: name, operator: notNull}]}
  onEach: [{action: http, with: {url: %q, limit: crm}}]
---
kind: Task
name: doomed
spec: {type: doomed, policy: {retry: {max: 1, delay: 10ms}}}
---
{kind: Connection, name: own, spec: {driver: postgres, url: "${secret:OWN}"}}
---
{kind: Pipeline, name: copy, spec: {source: own, mode: full, tables: [{from: company}]}}
---
{kind: Endpoint, name: one, spec: {path: /one, sql: select 1}}
---
{kind: App, name: public, spec: {auth: {type: none}, grants: [{endpoint: one}]}}
`

var (
	seriesName = regexp.MustCompile(`sluice_[a-z_]+`)
	intervals  = strings.NewReplacer("$__rate_interval", "10m", "$__range", "10m")
)

// scraped is a `sluice up` that has done some of each kind of work while Prometheus watched. A dashboard for a new
// feature needs that feature's work here.
type scraped struct {
	*testbed.Site
	*prometheus
	received atomic.Int64 // calls, of which the first is refused
}

func newScraped(t *testing.T) *scraped {
	s := &scraped{Site: testbed.NewSite(t)}
	s.Site = s.With("SLUICE_SECRET_OWN=" + s.DatabaseURL)
	up := s.Start("up", "--listen", "127.0.0.1:0")
	address := up.Logged("listening url=http://")
	s.prometheus = startPrometheus(t, address)
	call := func() {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/data/one", nil)
		require.NoError(t, err)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if s.received.Add(1) == 1 {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(receiver.Close)
	archives, file := t.TempDir(), filepath.Join(t.TempDir(), "resources.yaml")
	s.Run(0, "sample", archives, "--days", "2", "--jobs", "20")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, resources, receiver.URL), 0o600))
	s.Run(0, "apply", "-f", file)
	// Or the commands would do the work themselves, where nothing scrapes them.
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.process where role = 'worker')`)

	s.awaitScrape()
	s.Run(0, "sync", archives)
	s.Run(3, "import", s.File("jobs.csv", "job_id,name,year\na,Cook,1\nb,Baker,many\n"))
	s.Run(1, "run", "task/doomed")
	s.Run(3, "run", "audience/everyone")
	s.Run(0, "run", "pipeline/copy")
	call()
	s.awaitScrape() // a limit's series begin at its first wait, and a rate needs two samples
	s.Run(0, "run", "audience/everyone")
	call()
	s.awaitScrape()
	return s
}

// awaitScrape waits for one that begins after now.
func (s *scraped) awaitScrape() {
	since := fmt.Sprintf(`timestamp(sluice_database_up) > %d / 1000 and sluice_database_up == 1`, time.Now().UnixMilli())
	testbed.Until(s.t, "Prometheus has scraped", func() bool { return len(s.query(since)) > 0 })
}

// counts returns the rows of a query for a key and a number.
func (s *scraped) counts(query string) map[string]int {
	type row struct {
		Key string
		N   int
	}
	counts := map[string]int{}
	for _, r := range testbed.Value[[]row](s.t, s.DB, `select * from (`+query+`) counted (key, n) where n > 0`) {
		counts[r.Key] = r.N
	}
	require.NotEmpty(s.t, counts, query)
	return counts
}

// families gives the type and the labels of each of Sluice's series, sorted together.
func (s *scraped) families() map[string][]string {
	families := map[string][]string{}
	for name, about := range ask[map[string][]struct{ Type string }](s.prometheus, "metadata") {
		if !strings.HasPrefix(name, "sluice_") {
			continue
		}
		words := []string{about[0].Type}
		for label := range s.query(`{__name__=~"` + name + `(_count)?"}`)[0].Metric {
			if label != model.MetricNameLabel && label != model.JobLabel && label != model.InstanceLabel {
				words = append(words, string(label))
			}
		}
		families[name] = slices.Sorted(slices.Values(words))
	}
	return families
}

func TestSlowPrometheusScrapesARunningSluice(t *testing.T) {
	t.Parallel()
	s := newScraped(t)

	for _, query := range queries(t) {
		isNumber := func(sample *model.Sample) bool { return !math.IsNaN(float64(sample.Value)) }
		assert.True(t, slices.ContainsFunc(s.query(intervals.Replace(query)), isNumber), "no data for %s", query)
	}

	served := slices.Collect(maps.Keys(s.by(`{__name__=~"sluice_.*"}`, "__name__")))
	for _, a := range alerts(t) {
		assert.Subset(t, served, seriesName.FindAllString(a.Expr, -1), "%s could never fire", a.Alert)
	}
	page := read(t, "../docs/monitoring.md")
	documented := map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(sluice_\\w+)` \\|( \\w+ \\|[^|]*)").FindAllStringSubmatch(page, -1) {
		documented[row[1]] = slices.Sorted(slices.Values(regexp.MustCompile(`\w+`).FindAllString(row[2], -1)))
	}
	assert.Equal(t, s.families(), documented, "the docs list every series with its type and labels, and no other")
	assert.Subset(t, documented, slices.Compact(slices.Sorted(slices.Values(seriesName.FindAllString(page, -1)))))

	const attempts = ` from sluice.task_attempt join sluice.task on task.id = task_id group by 1`
	assert.Equal(t, s.counts(`select type || ' ' || outcome, count(*) from sluice.task group by 1`), s.by(`sluice_tasks_total > 0`, "type", "outcome"))
	assert.Equal(t, s.counts(`select type || ' ' || result, count(*)`+attempts), s.by(`sluice_attempts_total > 0`, "type", "result"))
	assert.Equal(t, s.counts(`select type, count(*)`+attempts), s.by(`sluice_task_duration_seconds_count > 0`, "type"))
	assert.Equal(t, s.counts(`select type, count(*)`+attempts), s.by(`sluice_task_wait_seconds_count > 0`, "type"))
	const counters = `select key, sum(value::int) from sluice.task, jsonb_each_text(counters) where type <> 'PIPELINE_SYNC' and key in (%s) group by 1`
	assert.Equal(t, s.counts(fmt.Sprintf(counters, `'inserted', 'updated', 'unchanged', 'duplicate', 'rejected'`)), s.by(`sluice_rows_total > 0`, "result"))
	assert.Equal(t, s.counts(fmt.Sprintf(counters, `'delivered', 'failed'`)), s.by(`sluice_deliveries_total > 0`, "result"))
	assert.Equal(t, s.counts(`select 'company ' || unnest('{read, inserted}'::text[]), count(*) from copy.company`),
		s.by(`sluice_pipeline_rows_total{pipeline="copy"} > 0`, "table", "result"))
	assert.Equal(t, map[string]int{"one public 200": 2}, s.by(`sluice_endpoint_requests_total`, "endpoint", "app", "status"))
	assert.Equal(t, map[string]int{"http ok": int(s.received.Load()) - 1, "http failed": 1}, s.by(`sluice_calls_total > 0`, "action", "result"))
	assert.Equal(t, s.counts(`select resource, floor(date_part('epoch', end_datetime))::int8 from sluice.run
		where status = 'succeeded' and resource not like 'sync/%'`),
		s.by(`sluice_resource_last_success_timestamp_seconds`, "resource"))
}
