package audience_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const setSequence = `select setval(pg_get_serial_sequence('sluice.delivery', 'id'), ?)`

// turn makes the site's one lead enter or leave, and returns the call.
func (s *site) turn(hot string) call {
	s.t.Helper()
	s.heat(`id = 1 and ` + hot)
	s.run(0)
	calls := s.take()
	require.Len(s.t, calls, 1)
	return calls[0]
}

func TestSequencesKeepRisingAfterTheDatabaseHasLostCommits(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define(hookEnter, hookLeave)
	kept := s.turn("true")
	s.turn("false")
	lost := s.turn("true")

	s.exec(`delete from sluice.delivery where id > ?`, kept.Data.Sequence)
	s.exec(setSequence, kept.Data.Sequence)
	next := s.turn("false")
	assert.Greater(t, next.Data.Sequence, lost.Data.Sequence)
	assert.Less(t, next.Data.Sequence, int64(1)<<53, "JavaScript must read it exactly")
}

func TestTheSmallSequencesOfAnUpgradedInstallationMoveUpToTheClock(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define(hookEnter, hookLeave)
	s.exec(setSequence, 77)
	lost := s.turn("true")
	assert.Greater(t, lost.Data.Sequence, int64(1.5e15))

	s.exec(`delete from sluice.delivery`)
	s.exec(setSequence, 77) // as the restore of a dump from before the upgrade does
	assert.Greater(t, s.turn("false").Data.Sequence, lost.Data.Sequence)
}
