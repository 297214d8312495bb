package audience_test

import (
	"context"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestSlowKillsInMidDeliveryLoseNobodyAndKeepEachMembersOrder(t *testing.T) {
	t.Parallel()
	const members = 600
	s := newSite(t, members)
	s.Site = s.With("SLUICE_LEASE=2s", "SLUICE_CONCURRENCY=2")
	s.define(hookEnter, hookLeave, `hold: {maxLeft: none}`)
	// The calls that a kill is to interrupt wait for it.
	kills := map[string]chan struct{}{"entered 150": make(chan struct{}), "left 450": make(chan struct{})}
	s.answers(func(_ context.Context, _ http.ResponseWriter, c call) {
		if delay(5 * time.Millisecond); kills[c.String()] != nil && c.earlier == 0 {
			kills[c.String()] <- struct{}{}
			<-kills[c.String()]
		}
	})
	workers := s.workers(2)
	kill := func(at string) {
		testbed.Receive(t, kills[at])
		defer close(kills[at])
		for _, worker := range workers {
			worker.Signal(syscall.SIGKILL)
			worker.Wait()
		}
	}
	s.run(0, "--detach")
	kill("entered 150")
	s.heat(`false`)
	s.run(0, "--detach")
	workers = s.workers(2)
	kill("left 450")
	s.workers(1)
	s.untilIdle()

	assert.Equal(t, []string{"succeeded 600", "succeeded 600"}, s.texts(`select status || ' ' || (counters->>'delivered') from sluice.run`))
	calls, last := s.take(), map[string]call{}
	for _, c := range calls {
		switch before := last[c.Data.Key]; before.Type {
		case c.Type:
			assert.Equal(t, before.id, c.id)
			assert.Equal(t, before.body, c.body)
		case "":
			assert.Equal(t, "audience.entered", c.Type)
		default:
			assert.Equal(t, "audience.left", c.Type)
			assert.Greater(t, c.Data.Sequence, before.Data.Sequence)
		}
		last[c.Data.Key] = c
	}
	assert.Len(t, distinct(names(calls)), 2*members)
	assert.Greater(t, len(calls), 2*members, "the kills had calls repeated")
}
