package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestMistakesNameTheirCause(t *testing.T) {
	t.Parallel()
	site, closed := testbed.NewSite(t), closedAddress(t)
	for _, c := range []struct {
		env, command string
		status       int
		says         string
	}{
		{"", "synk .", 2, "Did you mean"},
		{"", "runs", 2, "needs one of: list"},
		{"", "runs lisst", 2, "unknown command"},
		{"", "sync", 2, "an argument is missing: sluice sync FOLDER|GIT_URL"},
		{"", "sync . --type jobs", 2, "not a record type"},
		{"", "sync . --timezone Mars/Base", 2, "not a time zone"},
		{"", "sync . --as alpha", 2, "HOST/USER/REPO"},
		{"", "sync . --from 2025-03-02 --to 2025-03-01", 2, "after the last"},
		{"", "sync . --page-size 0", 2, "page size"},
		{"", "sync git@example.com:alpha/data.git", 2, "https://"},
		{"", "sync /no/such/folder", 1, "there is no folder"},
		{"", "import /no/such.zip", 1, "there is no file"},
		{"", "merge 0123456789", 1, "sluice file list"},
		{"", "apply", 2, "with -f"},
		{"", "apply -f /no/such.yaml", 1, "no such file"},
		{"", "run alpha", 2, "KIND/NAME"},
		{"", "run plan/alpha", 1, "there is no plan/alpha"},
		{"", "channel test plan/alpha", 2, "write channel/NAME"},
		{"", "restore plan/alpha 1 --version 2", 2, "give it once"},
		{"", "kg approve", 2, "with --task"},
		{"", "kg merge a-1", 2, "into"},
		{"", "completion ksh", 2, "choose bash"},
		{"", "runs show nothing", 1, "there is no run nothing"},
		{"", "task list --status done", 2, "choose one of READY"},
		{"", "task list --since yesterday", 2, "such as 90m"},
		{"", "task enqueue say {", 2, "not JSON"},
		{"", "task enqueue say --priority 3", 2, "from -2 to 2"},
		{"", "task enqueue JOB_DATA_DOWNLOAD", 2, "Sluice's own task types"},
		{"", "queue pause JOB_DATA_DOWNLOAD", 2, "share the queue default"},
		{"SLUICE_LEASE=15", "get", 2, "SLUICE_LEASE"},
		{"SLUICE_TIMEZONE=Beijing", "get", 2, "SLUICE_TIMEZONE"},
		{"SLUICE_REDIS_URL=", "get", 2, "set both"},
		{"SLUICE_DATABASE_URL=postgres://me:hunter22@" + closed + "/db", "get", 1, "correct SLUICE_DATABASE_URL"},
		{"SLUICE_REDIS_URL=redis://:hunter22@" + closed, "worker", 1, "correct SLUICE_REDIS_URL"},
	} {
		result := site.With(strings.Fields(c.env)...).Run(c.status, append(strings.Fields(c.command), "--json")...)
		assert.Contains(t, result.Stderr, c.says, c.command)
		assert.NotContains(t, result.Stderr, "hunter22")
		assert.Contains(t, testbed.JSON[struct{ Error string }](t, result).Error, c.says, c.command)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	health := func(site *testbed.Site, status int) map[string]string {
		found := map[string]string{}
		for _, check := range testbed.JSON[struct {
			Checks []struct{ Name, Status string }
		}](t, site.Run(status, "doctor", "--json")).Checks {
			found[check.Name] = check.Status
		}
		return found
	}
	// The tests' PostgreSQL runs without fsync.
	assert.Equal(t, map[string]string{
		"redis": "ok", "eviction": "ok", "grants": "ok", "pools": "ok", "postgresql": "warning",
		"schema": "ok", "workers": "ok", "schedulers": "ok", "queue default": "ok",
	}, health(site, 3))

	site.Run(0, "apply", "-f", write(t, "task.yaml", []byte(`{kind: Task, name: a, spec: {type: say, schedule: {cron: "@daily"}}}`)))
	site.Run(0, "task", "enqueue", "unknown", "--detach")
	evicting := site.With("SLUICE_REDIS_URL=" + testbed.RedisServer(t, "--maxmemory-policy", "allkeys-lru").URL())
	assert.Subset(t, health(evicting, 3),
		map[string]string{"eviction": "warning", "workers": "warning", "schedulers": "warning", "queue unknown": "warning"})

	testbed.Exec(t, site.DB, `insert into sluice.schema_migration values (999)`)
	assert.Subset(t, health(site.With("SLUICE_REDIS_URL=redis://"+closedAddress(t)), 1), map[string]string{"redis": "failed", "schema": "failed"})
}
