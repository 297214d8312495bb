package audience_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestDeleteCallsNobodyCancelsAndRemovesItsOwnTags(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	spec := []string{`onEnter: [{action: tag, with: {tag: hot}}, {action: http, with: {url: $URL, timeout: 1h}}]`, hookLeave}
	s.define(spec...)
	s.exec(`insert into member_tag values ('leads', '1', 'kept', 'another')`)
	deleted := make(chan struct{})
	s.answers(func(context.Context, http.ResponseWriter, call) { <-deleted; panic(http.ErrAbortHandler) })
	running := s.Start("run", "audience/hot", "--json")
	s.untilCalled(2)
	s.run(0, "--detach")

	s.Run(0, "delete", "audience/hot")
	close(deleted)
	cancelled := testbed.JSON[report](t, running.Wait())
	assert.Equal(t, []string{"cancelled", "cancelled"}, s.texts(`select status from sluice.run`))
	assert.Contains(t, s.Run(1, "runs", "retry", cancelled.ID).Stderr, "has been deleted since")
	assert.Equal(t, []string{"kept 1"}, s.tags())
	assert.Len(t, s.take(), 2)

	s.answers(nil)
	s.define(spec...)
	assert.Equal(t, movement{Selected: 2, Entered: 2, Delivered: 4}, s.run(0).movement, "it starts afresh")
}

func TestDeleteOvertakesABusyDeliveryAndLeavesNoTag(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2000)
	s.define(`onEnter: [{action: tag, with: {tag: hot, batch: 1}}]`)
	// Slow tags keep several transactions open at every moment.
	s.exec(`create function slowly() returns trigger language plpgsql as 'begin perform pg_sleep(0.02); return new; end';
		create trigger slowly before insert on member_tag for each row when (new.key::int % 4 = 0) execute function slowly()`)
	running := s.Start("run", "audience/hot", "--json")
	testbed.UntilSQL(t, s.DB, `select exists (select from member_tag)`)
	s.Run(0, "delete", "audience/hot")
	running.Wait()
	assert.Empty(t, s.tags())
	assert.Empty(t, s.texts(`select key from sluice.member union all select key from sluice.delivery where due`))
}

func TestRetryGoesOnFromACancel(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.define(`onEnter: [{action: http, with: {url: $URL, concurrency: 1, timeout: 1h}}]`)
	s.answers(func(ctx context.Context, w http.ResponseWriter, c call) {
		if c.number() == 3 && c.earlier == 0 {
			hanging(ctx, w, c)
		}
	})
	running := s.Start("run", "audience/hot")
	s.untilCalled(3)
	id := s.texts(`select id from sluice.run`)[0]
	s.Run(0, "runs", "cancel", id)
	assert.Equal(t, 1, running.Wait().Status)
	s.take()

	s.correct(3)
	s.command(0, "runs", "retry", id)
	calls := s.take()
	assert.Equal(t, []string{"entered 3"}, names(calls))
	for _, c := range calls {
		assert.Equal(t, 1, c.earlier, "it has the id of the first call")
	}
	assert.Equal(t, movement{Selected: 3}, s.run(0).movement)
}

func TestRetryCannotTakeTheMembersBackToAnOlderRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define()
	old := s.run(0, "--detach").ID
	s.Run(0, "runs", "cancel", old)
	s.run(0)
	failed := s.command(1, "runs", "retry", old)
	assert.Contains(t, failed.Problems[0].Error, "changed, deleted or run since")
	s.define(hookEnter)
	assert.Contains(t, s.Run(1, "runs", "retry", failed.ID).Stderr, "back in time")
}
