package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestMistakesNameTheirCause(t *testing.T) {
	t.Parallel()
	site, closed := testbed.NewSite(t), testbed.ClosedAddress(t)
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
