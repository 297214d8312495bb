package e2e_test

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

//go:embed testdata/million.sql
var million string

// combinations returns the path with each choice of one value, or none, for each parameter: "name=a|b".
func combinations(path string, parameters ...string) []string {
	paths := []string{path + "?"}
	for _, parameter := range parameters {
		name, values, _ := strings.Cut(parameter, "=")
		for _, without := range slices.Clone(paths) {
			for value := range strings.SplitSeq(values, "|") {
				paths = append(paths, without+"&"+name+"="+value)
			}
		}
	}
	return paths
}

// listPages has for each filter a common value and a rare one, since their plans differ.
func listPages() []string {
	const (
		resources    = "resource=plan/common|audience/common|task/broken|task/rare"
		types        = "type=JOB_DATA_STORAGE_AND_MERGE|AUDIENCE_DELIVER|say|mail|rare"
		taskStatuses = "status=FINISHED|FINISHED_BUT_ERROR|READY|RUNNING|CANCEL"
		runStatuses  = "status=succeeded|partial|failed|held"
	)
	middle := time.Now().Add(-84 * time.Hour).UTC()
	after, at := fmt.Sprintf("after=%d_", middle.UnixMicro()), middle.Format(time.RFC3339)
	pages := slices.Concat(
		combinations("/", "span=1h|7d"),
		combinations("/tasks", resources, types, taskStatuses, "since=24h"),
		combinations("/tasks", after, "run_id=large"),
		combinations("/runs", resources, runStatuses, "since=24h", after),
		combinations("/api/tasks", resources, types, taskStatuses, "run_id=large", after),
		combinations("/api/tasks", types, taskStatuses, "since="+at),
		combinations("/api/tasks", resources, taskStatuses, "until="+at),
		combinations("/api/runs", resources, runStatuses, "since="+at, "until="+at, after),
		combinations("/api/audit", "since="+at, "until="+at),
		combinations("/api/tags", "placement=none"),
		combinations("/api/tags/common/members", "dataset=jobs|companies", "after=jobs/job-3"),
		[]string{"/audiences", "/api/overview", "/api/queues", "/api/tokens", "/api/datasets/jobs/members/job-7/tags"},
	)
	for _, under := range []string{"", "/api"} {
		pages = slices.Concat(pages,
			[]string{under + "/runs/large", under + "/files"},
			combinations(under+"/runs/large/logs", fmt.Sprintf("after=%d_", middle.Add(-28*time.Hour).UnixMicro())),
			combinations(under+"/resources", "kind=task", "folder=none", "deleted=true"),
			combinations(under+"/audit", "actor=ada|none", "action=run|none", "target=large"),
			combinations(under+"/jobs", "search=数据|none", "tag=common|none", after),
			combinations(under+"/companies", "search=青禾|none", "tag=none", after),
			combinations(under+"/deliveries", "audience=tagger", "key=job-7", "run_id=none", "status=delivered|failed"),
		)
	}
	return pages
}

// BenchmarkLists reports the slowest list page over a million tasks. A page's time is the median of three requests.
func BenchmarkLists(b *testing.B) {
	s := webtest.NewSite(b, "server")
	admin := s.As("admin")
	testbed.Exec(b, s.DB, million)
	admin.PostResources(`{kind: Audience, name: tagger, spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{action: tag, with: {tag: common}}]}}`)
	s.Run(0, "run", "audience/tagger")
	testbed.Exec(b, s.DB, `vacuum analyze`)

	type timing struct {
		path         string
		median, most time.Duration
	}
	var timings []timing
	for b.Loop() {
		timings = nil
		for _, path := range listPages() {
			var took [3]time.Duration
			for i := range took {
				began := time.Now()
				admin.Get(path)
				took[i] = time.Since(began)
			}
			slices.Sort(took[:])
			timings = append(timings, timing{path, took[1], took[2]})
		}
	}
	slowestFirst := func(of func(timing) time.Duration) timing {
		slices.SortFunc(timings, func(a, b timing) int { return cmp.Compare(of(b), of(a)) })
		return timings[0]
	}
	worst := slowestFirst(func(t timing) time.Duration { return t.most })
	slowestFirst(func(t timing) time.Duration { return t.median })
	for _, t := range timings[:8] {
		b.Log(t.median.Round(time.Millisecond), t.most.Round(time.Millisecond), t.path)
	}
	b.Log("the slowest single request:", worst.most.Round(time.Millisecond), worst.path)
	b.ReportMetric(float64(len(timings)), "pages")
	b.ReportMetric(timings[len(timings)/2].median.Seconds()*1000, "median-ms")
	b.ReportMetric(timings[0].median.Seconds()*1000, "slowest-ms")
}
