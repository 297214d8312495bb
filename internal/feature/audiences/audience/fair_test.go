package audience_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestASlowReceiverHoldsUpNeitherAnotherAudienceNorOtherWork(t *testing.T) {
	t.Parallel()
	const members, tasks, calls = 600, 3, 4
	s, released := newSite(t, members), make(chan struct{})
	s.Site = s.With("SLUICE_CONCURRENCY=1")
	s.answers(func(ctx context.Context, _ http.ResponseWriter, c call) {
		if c.path == "/slow" {
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
	})
	s.apply(leads, limitOf("calls: 100, per: 1s"), audienceOf(`onEnter: [{action: http, with: {url: $URL/slow, timeout: 1h, concurrency: 4}}]`), `
kind: Audience
name: quick
spec: {dataset: leads, rule: {combinator: and, rules: [{field: id, operator: '=', value: 1}]}, `+hookEnter+"}\n")
	s.workers(1)
	s.Run(0, "run", "audience/hot", "--detach")
	testbed.UntilSQL(t, s.DB, `select count(*) = ? from sluice.task where parked_for = 'audience/hot'`, tasks-1)
	s.untilCalled(calls)
	s.Run(0, "task", "enqueue", "ping", `"`+s.URL+`/slow"`, "--detach") // a user's handler, under a limit
	s.untilCalled(calls + 1)

	assert.Equal(t, 1, s.command(0, "run", "audience/quick").Delivered)
	assert.Len(t, s.take(), calls+2, "one task of the audience calls the slow receiver")
	assert.Equal(t, []string{"RUNNING"}, s.texts(`select status from sluice.task where type = 'ping' and attempts = 1`))
	close(released)
	s.untilIdle()
	assert.Len(t, s.take(), members-calls)
}
