package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestAStoredCronThatApplyRefusesKeepsWorking(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marker("s", `schedule: {cron: "0 0 11 * * 5", timezone: UTC}`))
	s.Exec(`
		update sluice.resource set spec = jsonb_set(spec, '{schedule,cron}', ?0);
		update sluice.resource_version set spec = jsonb_set(spec, '{schedule,cron}', ?0);
		update sluice.schedule set rule = jsonb_set(rule, '{cron}', ?0)`, `"0 0 11 ? * 5"`)
	assert.Contains(t, s.Apply(1, s.Run(0, "get", "marker/s").Stdout).Stderr, "as Quartz does")
	s.Run(0, "pause", "marker/s")
	s.Run(0, "resume", "marker/s")
	s.Run(0, "delete", "marker/s")
	assert.Contains(t, s.Run(0, "restore", "marker/s").Stderr, "keeps its fire times")
	assert.Contains(t, s.Run(0, "next", "marker/s", "--from", "2027-01-04", "--json").Stdout, "2027-01-08T11:00:00Z")
}
