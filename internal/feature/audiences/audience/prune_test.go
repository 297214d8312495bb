package audience_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
)

func (s *site) pruneAll() {
	pruner := &prune.Pruner{DB: s.DB, Retention: time.Hour, Features: []prune.Rules{audience.Pruning()}}
	_, err := pruner.Once(s.t.Context(), time.Now().Add(2*time.Hour))
	require.NoError(s.t, err)
}

func TestPruningKeepsWhatMembersAndOwedStepsNeed(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	s.define(hookEnter, hookLeave, noRetry)
	s.run(0)
	s.heat(`id in (1, 4)`)
	s.run(0)
	s.heat(`id in (1, 2)`)
	s.answers(failing(500, func(c call) bool { return c.Data.Key == "4" }))
	s.run(3)
	s.pruneAll()
	assert.Equal(t, []string{"1 entered", "2 left", "2 entered", "4 entered", "4 left"},
		s.texts(`select key || ' ' || substr(event, 10) from sluice.delivery order by key, id`), "3 has left, and 2's first enter is superseded")
	assert.Equal(t, []string{"succeeded", "partial"}, s.texts(`select status from sluice.run order by create_datetime`))
	assert.Empty(t, s.texts(`select key from sluice.selection_member where key = '3'`))
	s.Run(0, "deliveries")

	s.answers(nil)
	s.take()
	s.heat(`id = 2`)
	s.run(0)
	calls := s.take()
	assert.ElementsMatch(t, []string{"left 1", "left 4"}, names(calls))
	for _, c := range calls {
		assert.Equal(t, "lead "+c.Data.Key, c.Data.Record["name"], "with the record that it entered with")
	}

	s.heat(`false`)
	s.run(0)
	s.pruneAll()
	assert.Equal(t, []string{"0 0 1 1"}, s.texts(`
		select concat_ws(' ', (select count(*) from sluice.delivery), (select count(*) from sluice.selection_member), (select count(*) from sluice.selection), (select count(*) from sluice.run))`))
}

func TestPruningKeepsARunThatWaitsForApproval(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.define(hookLeave, `hold: {maxLeft: 1}`)
	s.run(0)
	s.heat(`id = 1`)
	held := s.run(3)
	s.run(0, "--dry-run")
	s.pruneAll()
	assert.Equal(t, 2, s.command(0, "approve", held.ID).Delivered)
}
