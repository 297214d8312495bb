package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
)

// completes returns what the shell is told for a line: the words, and then cobra's directive.
func completes(site *testbed.Site, line string) string {
	return strings.Join(strings.Fields(site.Run(0, append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...).Stdout), " ")
}

func TestTheShellCompletesNamesIDsAndChoices(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	site.Apply(0, `{kind: Task, name: Daily, spec: {type: say, schedule: {cron: "@daily"}}}`, `{kind: Task, name: once, spec: {type: say}}`,
		`{kind: Channel, name: ops, spec: {type: inbox}}`, `{kind: Tag, name: old}`)
	site.Run(0, "delete", "tag/old")
	type created struct {
		ID    string
		RunID string `json:"run_id"`
	}
	said := testbed.JSON[created](t, site.Run(0, "task", "enqueue", "say", "--detach", "--json"))
	graphTask := testbed.JSON[created](t, site.Run(0, "kg", "import", "--json", site.File("records.json", extractiontest.Entity("company", "星河 O'Neil", "")))).ID

	const words, files, folders, nothing = " :36", ":0", ":16", ":4"
	for line, want := range map[string]string{
		"run ":                 "task/daily task/once" + words,
		"run task/once ":       nothing,
		"pause ":               "task/daily" + words,
		"delete task/once c":   "channel/ops" + words,
		"restore tag":          "tag/old" + words,
		"get ta":               "task tag task/daily task/once" + words,
		"channel test ":        "ops" + words,
		"explain ":             "job company" + words,
		"export job_tag c":     "company company_tag" + words,
		"runs show ":           said.RunID + words,
		"task list --run ":     said.RunID + words,
		"task retry ":          said.ID + words,
		"kg approve --task ":   graphTask + words,
		"token create --role ": "viewer operator admin " + nothing,
		"apply -f ":            files,
		"calendar import cn ":  files,
		"sync ":                folders,
	} {
		assert.Equal(t, want, completes(site, line), line)
	}
}

func TestCompletingMakesNoDatabase(t *testing.T) {
	t.Parallel()
	dir, url := testbed.Dir(t), testbed.EmptyDatabaseURL(t)
	require.NoError(t, os.Mkdir(dir+"/cache", 0o700), "as a sync on outside servers leaves it")
	completes(testbed.BareSite(t).With("SLUICE_DATA_DIR="+dir), "run ")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)

	completes(testbed.BareSite(t).With("SLUICE_DATABASE_URL="+url, "SLUICE_REDIS_URL=redis://"+testbed.ClosedAddress(t)), "run ")
	assert.Zero(t, testbed.Value[int](t, testbed.Open(t, url), `select count(*) from pg_tables where schemaname = 'public'`))
}

func TestWhatNeedsNoSettingWorksWhereOneIsWrong(t *testing.T) {
	t.Parallel()
	site := testbed.BareSite(t).With("SLUICE_LEASE=15")
	assert.Positive(t, testbed.JSON[struct{ Schema int }](t, site.Run(0, "version", "--json")).Schema)
	assert.Contains(t, site.Run(0, "schema").Stdout, "json-schema.org")
	assert.Contains(t, site.Run(0, "completion", "bash").Stdout, "__start_sluice")
}
