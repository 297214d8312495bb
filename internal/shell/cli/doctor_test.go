package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/testbed"
)

func TestDoctorLogsInAtEachConnection(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	site := testbed.NewSite(t).With("SLUICE_SECRET_GOOD="+url, "SLUICE_SECRET_BAD="+strings.Replace(url, "test_", "gone_", 1))
	var documents []string
	for _, name := range []string{"GOOD", "BAD", "UNSET"} {
		documents = append(documents, `{kind: Connection, name: `+name+`, spec: {driver: postgres, url: "${secret:`+name+`}"}}`)
	}
	site.Apply(0, documents...)
	found := map[string]string{}
	for _, check := range testbed.JSON[doctor.Findings](t, site.Run(1, "doctor", "--json")).Checks {
		found[check.Name] = string(check.Health) + ": " + check.Detail
	}
	assert.Regexp(t, `^ok: PostgreSQL \d`, found["connection GOOD"])
	assert.Regexp(t, `^failed: .*refused.*does not exist`, found["connection BAD"])
	assert.Regexp(t, `^warning: .*SLUICE_SECRET_UNSET is not set`, found["connection UNSET"])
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

	site.Apply(0, `{kind: Task, name: a, spec: {type: say, schedule: {cron: "@daily"}}}`)
	site.Run(0, "task", "enqueue", "unknown", "--detach")
	evicting := site.With("SLUICE_REDIS_URL=" + testbed.RedisServer(t, "--maxmemory-policy", "allkeys-lru").URL())
	assert.Subset(t, health(evicting, 3),
		map[string]string{"eviction": "warning", "workers": "warning", "schedulers": "warning", "queue unknown": "warning"})

	testbed.Exec(t, site.DB, `insert into sluice.schema_migration values (999)`)
	assert.Subset(t, health(site.With("SLUICE_REDIS_URL=redis://"+testbed.ClosedAddress(t)), 1), map[string]string{"redis": "failed", "schema": "failed"})
}
