package audience_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

const (
	leads = "kind: Dataset\nname: leads\nspec: {table: leads, key: id}\n"

	hookEnter  = `onEnter: [{action: http, with: {url: $URL}}]`
	hookLeave  = `onLeave: [{action: http, with: {url: $URL}}]`
	noRetry    = `policy: {retry: {max: 0}}`
	quickRetry = `policy: {retry: {delay: 10ms}}`
)

// site has a table of leads, the audience "hot" of those that are, and a receiver.
type site struct {
	*testbed.Site
	*receiver
	t testing.TB
}

// newSite makes so many hot leads, whose ids count from 1, and one that is not.
func newSite(t testing.TB, hot int) *site {
	s := &site{testbed.NewSite(t), newReceiver(t), t}
	s.exec(`create table leads (id int8, name text, hot bool);
		insert into leads select id, 'lead ' || id, id > 0 from generate_series(0, ?) id`, hot)
	return s
}

func (s *site) exec(query string, args ...any) {
	s.t.Helper()
	testbed.Exec(s.t, s.DB, query, args...)
}

func (s *site) texts(query string) []string {
	s.t.Helper()
	return testbed.Value[[]string](s.t, s.DB, query)
}

// heat makes the leads that meet a condition the hot ones.
func (s *site) heat(condition string) { s.exec(`update leads set hot = ` + condition) }

func (s *site) file(documents ...string) string {
	path := filepath.Join(s.t.TempDir(), "resources.yaml")
	require.NoError(s.t, os.WriteFile(path, []byte(strings.ReplaceAll(strings.Join(documents, "---\n"), "$URL", s.URL)), 0o600))
	return path
}

func audienceOf(fields ...string) string {
	return "kind: Audience\nname: hot\nspec:\n  dataset: leads\n" +
		"  rule: {combinator: and, rules: [{field: hot, operator: '=', value: true}]}\n  " + strings.Join(fields, "\n  ") + "\n"
}

func limitOf(spec string) string { return "kind: Limit\nname: api\nspec: {" + spec + "}\n" }

func (s *site) apply(documents ...string) {
	s.t.Helper()
	s.Run(0, "apply", "-f", s.file(documents...))
}

// define applies the dataset, and the audience with these fields in its spec.
func (s *site) define(fields ...string) {
	s.t.Helper()
	s.apply(leads, audienceOf(fields...))
}

// The JSON that scripts rely on, spelled out here so that a renamed key fails.
type (
	movement struct{ Selected, Entered, Left, Delivered, Failed int }
	report   struct {
		movement
		ID, Status string
		Held       bool
		Counters   map[string]int
		Problems   []struct{ Error string }
		Selection  struct {
			HoldReason string `json:"hold_reason"`
			Sample     struct{ Entered, Left []string }
		}
	}
)

// command runs one that starts a run, and must exit with that status.
func (s *site) command(status int, args ...string) report {
	s.t.Helper()
	return testbed.JSON[report](s.t, s.Run(status, append(args, "--json")...))
}

func (s *site) run(status int, flags ...string) report {
	s.t.Helper()
	return s.command(status, append([]string{"run", "audience/hot"}, flags...)...)
}

// workers starts some that the test may kill.
func (s *site) workers(n int) []*testbed.Process {
	workers := make([]*testbed.Process, n)
	for i := range workers {
		workers[i] = s.Subprocess().Start("worker")
	}
	for _, worker := range workers {
		worker.Logged("worker started")
	}
	return workers
}

func (s *site) untilIdle() {
	s.t.Helper()
	testbed.UntilSQL(s.t, s.DB, `select not exists (select from sluice.task where status in ('READY', 'RUNNING', 'ERROR'))`)
}

func (s *site) tags() []string { return s.texts(`select tag || ' ' || key from member_tag order by 1`) }

// each fills a format with the numbers from one to another.
func each(format string, from, to int) (all []string) {
	for n := from; n <= to; n++ {
		all = append(all, fmt.Sprintf(format, n))
	}
	return all
}
