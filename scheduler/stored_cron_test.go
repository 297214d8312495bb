package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStoredCronThatApplyRefusesKeepsWorking(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("s", `schedule: {cron: "0 0 11 * * 5", timezone: UTC}`))
	s.exec(`
		update sluice.resource set spec = jsonb_set(spec, '{schedule,cron}', ?0);
		update sluice.resource_version set spec = jsonb_set(spec, '{schedule,cron}', ?0);
		update sluice.schedule set rule = jsonb_set(rule, '{cron}', ?0)`, `"0 0 11 ? * 5"`)
	assert.Contains(t, s.Apply(1, s.Run(0, "get", "script/s").Stdout).Stderr, "as Quartz does")
	s.Run(0, "pause", "script/s")
	s.Run(0, "resume", "script/s")
	s.Run(0, "delete", "script/s")
	assert.Contains(t, s.Run(0, "restore", "script/s").Stderr, "keeps its fire times")
	assert.Contains(t, s.Run(0, "next", "script/s", "--from", "2027-01-04", "--json").Stdout, "2027-01-08T11:00:00Z")
}
