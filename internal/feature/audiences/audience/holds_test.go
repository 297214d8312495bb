package audience_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestApprovalActsOnTheFrozenDiff(t *testing.T) {
	t.Parallel()
	s := newSite(t, 102)
	s.define(hookLeave)
	s.run(0)
	s.heat(`id = 1`)
	held := s.run(3)
	assert.True(t, held.Held)
	assert.Equal(t, movement{Selected: 1, Left: 101}, held.movement)
	assert.Contains(t, held.Selection.HoldReason, "101 of 102 members would leave")

	s.heat(`id <> 5`)
	dry := s.run(0, "--dry-run")
	assert.Equal(t, movement{Selected: 102, Entered: 1, Left: 1}, dry.movement)
	assert.Equal(t, [][]string{{"0"}, {"5"}}, [][]string{dry.Selection.Sample.Entered, dry.Selection.Sample.Left})
	assert.Contains(t, s.Run(1, "approve", dry.ID).Stderr, "it was a dry run")
	assert.Empty(t, s.seen())

	assert.Equal(t, movement{Selected: 1, Left: 101, Delivered: 101}, s.command(0, "approve", held.ID).movement)
	assert.ElementsMatch(t, each("left %d", 2, 102), s.seen())
	assert.Contains(t, s.Run(1, "approve", held.ID).Stderr, "has been applied")
	assert.Regexp(t, `(?s)was held.*101 would leave.*since approved`, s.Run(0, "runs", "show", held.ID).Stdout)
	assert.Regexp(t, `dry run +yes`, s.Run(0, "runs", "show", dry.ID).Stdout)
}

func TestHeldRunIsRejectedOrOutdated(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.define(hookLeave, `hold: {maxLeft: 0}`)
	s.run(0)
	s.heat(`id = 1`)
	rejected := s.run(3)
	s.Run(0, "reject", rejected.ID)
	assert.Contains(t, s.Run(1, "approve", rejected.ID).Stderr, "it has been rejected")

	outdated := s.run(3)
	s.define(hookLeave, `hold: {maxLeft: none}`)
	s.exec(`delete from leads`)
	assert.Equal(t, "the dataset is empty", s.run(0, "--dry-run").Selection.HoldReason)
	empty := s.run(3)
	assert.Contains(t, s.Run(1, "approve", outdated.ID).Stderr, "a newer run has selected")

	// It is approved in time, and a run that is ahead of it in the queue selects first.
	s.exec(`insert into leads select generate_series(1, 2), '', true`)
	s.run(0, "--detach")
	late := s.command(1, "approve", empty.ID)
	assert.Contains(t, late.Problems[0].Error, "a newer run has selected")
	assert.Empty(t, s.seen())
}

func TestMatchesBeyondTheLastRunsAreTakenAsEntering(t *testing.T) {
	t.Parallel()
	s := newSite(t, 9)
	s.define(`onEach: [{action: sql, with: {sql: "update leads set hot = false where id = :key"}}]`, `hold: {maxEntered: 2, maxLeft: 0}`)
	s.heat(`id between 1 and 3`)
	assert.Equal(t, movement{Selected: 3, Entered: 3, Delivered: 3}, s.run(0).movement)
	s.heat(`id between 4 and 9`)
	assert.Contains(t, s.run(3).Selection.HoldReason, "3 would enter, after 3")
	s.heat(`id between 4 and 8`)
	assert.Equal(t, movement{Selected: 5, Entered: 2, Delivered: 5}, s.run(0).movement)
	assert.Zero(t, s.run(0).movement)
}
