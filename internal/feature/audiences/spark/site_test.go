package spark_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// site has one audience twice: "there" over a table of Spark's, and "here" over one of PostgreSQL's.
type site struct {
	*testbed.Site
	*lake
	relay *testbed.Relay
}

// The JSON of a run.
type (
	movement struct{ Selected, Entered, Left int }
	report   struct {
		movement
		ID       string
		Held     bool
		Counters struct{ Returned, Skipped int }
		Problems []struct{ Error string }
	}
)

// newSite fills both tables, and defines both audiences with those fields in their specs.
func newSite(t testing.TB, query string, fields ...string) *site {
	t.Helper()
	l := newLake(t)
	s := &site{lake: l, relay: testbed.NewRelay(t, l.url)}
	s.Site = testbed.NewSite(t).With("SLUICE_SECRET_LAKE=" + s.relay.URL)
	s.fill(query)
	documents := []string{
		"kind: Connection\nname: lake\nspec: {driver: spark, url: '${secret:LAKE}'}",
		"kind: Dataset\nname: here\nspec: {table: leads, key: id}",
		"kind: Dataset\nname: there\nspec: {connection: lake, table: " + l.name + ".leads, key: id}",
	}
	for _, name := range []string{"here", "there"} {
		documents = append(documents, fmt.Sprintf("kind: Audience\nname: %s\nspec:\n  dataset: %[1]s\n  policy: {retry: {max: 0}}\n"+
			"  hold: {maxLeft: none, maxEntered: none}\n  rule: {combinator: and, rules: [{field: hot, operator: '=', value: true}]}\n  %s",
			name, strings.Join(fields, "\n  ")))
	}
	s.Apply(0, documents...)
	return s
}

// fill replaces both tables. The query's upto(N) is the numbers n from 1 to N.
func (s *site) fill(query string) {
	s.t.Helper()
	s.sql(`drop table if exists leads`, `create table leads using parquet as `+upto.ReplaceAllString(query, "range(1, $1 + 1) numbers (n)"))
	testbed.Exec(s.t, s.DB, `drop table if exists leads; create table leads as `+upto.ReplaceAllString(query, "generate_series(1, $1) n"))
}

var upto = regexp.MustCompile(`upto\((\d+)\)`)

// run runs an audience, which must end with that exit status.
func (s *site) run(status int, audience string) report {
	s.t.Helper()
	return s.await(status, s.Start("run", "audience/"+audience, "--json"))
}

func (s *site) await(status int, run *testbed.Process) report {
	s.t.Helper()
	result := run.Wait()
	require.Equal(s.t, status, result.Status, "%s%s", result.Stdout, result.Stderr)
	return testbed.JSON[report](s.t, result)
}

// members is a digest of an audience's.
func (s *site) members(audience string) string {
	s.t.Helper()
	return testbed.Value[string](s.t, s.DB, `
		select count(*) || ' ' || coalesce(md5(string_agg(quote_literal(key), '' order by key)), '')
		from sluice.member where audience_id = (select id from sluice.audience where dataset = ?)`, audience)
}

// requireSame compares two runs: their counts, their frozen diffs with the records, and the members that they left.
func (s *site) requireSame(here, there report) {
	s.t.Helper()
	frozen := func(r report) []string {
		return testbed.Value[[]string](s.t, s.DB, `
			select concat_ws(' ', key, move, record::jsonb) from sluice.selection_member
			where selection_id = (select id from sluice.selection where run_id = ?) order by key`, r.ID)
	}
	require.Equal(s.t, here.movement, there.movement)
	require.Equal(s.t, here.Counters.Skipped, there.Counters.Skipped)
	want := frozen(here)
	require.GreaterOrEqual(s.t, len(want), here.Entered+here.Left)
	require.Equal(s.t, want, frozen(there))
	require.Equal(s.t, s.members("here"), s.members("there"))
}
