package cli_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// withRuns returns a site with 2,500 runs of one time. The list has that with the highest id first.
func withRuns(t *testing.T) *testbed.Site {
	s := testbed.NewSite(t)
	testbed.Exec(t, s.DB, `
		insert into sluice.run (id, resource, trigger, actor, status, fire_datetime, create_datetime)
		select lpad(n::text, 4, '0'), 'task/<a>', 'manual', 'ada', 'succeeded', now(), now() from generate_series(1, 2500) n`)
	return s
}

func TestAJSONListOfManyPagesIsOneArray(t *testing.T) {
	t.Parallel()
	s := withRuns(t)
	all := testbed.Value[[]string](t, s.DB, `select id from sluice.run order by id desc`)
	for limit, want := range map[string][]string{"0": all, "1": all[:1], "1001": all[:1001], "2000": all[:2000]} {
		listed := s.Run(0, "runs", "list", "--json", "--limit", limit)
		var ids []string
		for _, r := range testbed.JSON[[]run](t, listed) {
			ids = append(ids, r.ID)
		}
		assert.Equal(t, want, ids)

		var indented bytes.Buffer
		require.NoError(t, json.Indent(&indented, []byte(listed.Stdout), "", "  "))
		assert.Equal(t, indented.String(), listed.Stdout)
		assert.Contains(t, listed.Stdout, "task/<a>")
	}
	assert.Equal(t, "[]\n", s.Run(0, "runs", "list", "task/none", "--json").Stdout)
}

func TestAJSONListThatFailsPartWayIsNotJSON(t *testing.T) {
	t.Parallel()
	s := withRuns(t)
	testbed.Exec(t, s.DB, `update sluice.run set counters = '"unreadable"' where id = '0001'`)
	listed := s.Run(1, "runs", "list", "--json")
	assert.Equal(t, 2000, strings.Count(listed.Stdout, `"id"`), "two pages were printed before the third was read")
	assert.False(t, json.Valid([]byte(listed.Stdout)))
	assert.Contains(t, listed.Stderr, "the list is incomplete, and ends after row 2000")

	testbed.Exec(t, s.DB, `update sluice.run set counters = '"unreadable"' where id = '2500'`)
	assert.NotEmpty(t, testbed.JSON[struct{ Error string }](t, s.Run(1, "runs", "list", "--json")).Error)
}
