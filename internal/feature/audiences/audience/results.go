package audience

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/webhook"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/worker"
)

const maxReplyBytes = 1000

var errDeleted = errors.New("the audience was deleted")

// recordPage stores the results of a page's deliveries, and moves the checkpoint up to the first delivery that was not sent.
func (c *deliverer) recordPage(ctx context.Context, tx worker.Tx, p *page) error {
	if len(p.items) == 0 {
		return nil
	}
	var deleted bool // then its tags are gone and its deliveries dropped, and neither may come back
	if err := tx.NewRaw(`select applied_id is null from sluice.audience where id = ?`, c.AudienceID).Scan(ctx, &deleted); err != nil {
		return err
	}
	for _, b := range p.batches {
		switch {
		case b.Commit == nil || !b.called || b.err != nil:
		case deleted:
			b.err, b.interrupted = errDeleted, true
		default:
			if err := c.commit(ctx, tx, b); err != nil {
				return err
			}
		}
		c.classifyBatch(p, b)
	}
	var (
		ids                []int64
		attempts, failures []int32
		statuses           []string
		replies            []*string
		sent               []*time.Time
		stale              []bool
		whole              = !p.probe
	)
	for _, it := range p.items {
		var reply *string
		if it.sent != nil {
			it.Reply = c.sanitizeReply(it.Reply)
			reply = &it.Reply
		}
		if whole = whole && it.sent != nil; whole {
			c.Next = it.Key + "\x01" // the least key after it
		}
		c.countResult(tx, it)
		ids, attempts, failures = append(ids, it.Sequence), append(attempts, it.attempts), append(failures, it.failures)
		statuses, replies, sent = append(statuses, string(it.status)), append(replies, reply), append(sent, it.sent)
		stale = append(stale, it.stale)
	}
	return withIndexScans(ctx, tx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `
			update sluice.delivery set (attempts, failures, status, due, stale, reply, sent_datetime) = (
				done.attempts, done.failures, case when due or done.status = 'delivered' then done.status else delivery.status end,
				due and done.status <> 'delivered', done.stale,
				coalesce(done.reply, delivery.reply), coalesce(done.sent, sent_datetime))
			from unnest($1::int8[], $2::int4[], $3::int4[], $4::text[], $5::text[], $6::timestamptz[], $7::bool[])
				done (id, attempts, failures, status, reply, sent, stale)
			where delivery.id = done.id`, pgx.QueryExecModeDescribeExec, ids, attempts, failures, statuses, replies, sent, stale)
		return err
	})
}

// classifyBatch gives each delivery of a batch its status, and adds the call to the page's results.
func (c *deliverer) classifyBatch(p *page, b *batch) {
	if !b.called {
		for _, it := range b.items {
			if it.attempts, it.status = it.attempts-1, Attempted; it.attempts == 0 {
				it.status = Pending
			}
		}
		if wait, limited := errors.AsType[*worker.SnoozeError](b.err); limited {
			p.limited = wait.Delay
		} else if b.err != nil {
			p.limited, p.lastFailure = maxPageDuration, b.err.Error()
			p.unanswered++
		}
		return
	}
	answered := false
	for _, it := range b.items {
		answered = c.classifyDelivery(p, b, it) || answered
	}
	if answered {
		p.answered, p.served = p.answered+1, p.served+len(b.items)
	} else if !b.interrupted {
		p.unanswered++
		p.timedOut = p.timedOut || b.timedOut
	}
}

// classifyDelivery sets a delivery's status. It reports whether the receiver's answer was final: a success or a permanent error.
func (c *deliverer) classifyDelivery(p *page, b *batch, it *item) (answered bool) {
	err := cmp.Or(b.err, it.Err)
	if it.sent, it.status = &b.at, Delivered; err == nil {
		return true
	}
	pause, paused := errors.AsType[*worker.SnoozeError](err)
	_, permanent := errors.AsType[*worker.PermanentError](err)
	// A call that may have taken effect is repeated as it was, so that its receiver can tell by the id.
	_, unsure := errors.AsType[webhook.GatewayError](err)
	it.stale = c.step.Event == actions.Entered && (permanent || paused || it.Reply != "" && !unsure)
	switch {
	case b.timedOut && it.Reply == "" && !permanent:
		it.Reply = fmt.Sprintf("no answer within %s", c.action.Timeout)
	case !paused || it.Reply == "":
		it.Reply = err.Error()
	}
	it.status, p.lastFailure = Attempted, it.Reply
	switch {
	case isStepFault(err):
		p.stepFault = it.Reply
	case permanent:
		it.status = Failed
	case paused:
		p.pause = max(p.pause, pause.Delay, time.Millisecond)
	case !b.interrupted:
		if it.failures++; int(it.failures) > c.snapshot.retry().Max {
			it.status = Failed
		}
	}
	return permanent
}

func (c *deliverer) countResult(tx worker.Tx, it *item) {
	switch it.status {
	case Delivered:
		tx.Count("delivered", 1)
	case Failed:
		c.fail(tx, 1, fmt.Sprintf("%s for %q: %s", c.step.Label, it.Key, it.Reply))
	default:
	}
}

func (c *deliverer) fail(tx worker.Tx, deliveries int64, cause string) {
	if c.Failed == 0 {
		c.Cause = cause
	}
	c.Failed += deliveries
	tx.Count("failed", deliveries)
}

// sanitizeReply redacts and shortens a receiver's reply for storage. It redacts first, because a cut could leave half a secret.
func (c *deliverer) sanitizeReply(reply string) string {
	if reply = c.Redact(reply); len(reply) > maxReplyBytes {
		reply = reply[:maxReplyBytes] + "…"
	}
	return connect.Text(reply)
}

// giveUp leaves the rest of the step to the next run.
func (c *deliverer) giveUp(ctx context.Context, tx worker.Tx, reason string) error {
	reason = c.sanitizeReply(reason)
	c.task.Log().WarnContext(ctx, c.step.Label+" is left to the next run: "+reason)
	err := tx.Pgx(func(conn *pgx.Conn) error {
		done, err := conn.Exec(ctx, `
			update sluice.delivery set status = 'failed', reply = case when attempts > 0 and reply is not null then reply else $6 end where `+pendingInRange,
			c.rangeArgs("", "not sent: "+reason)...)
		c.fail(tx, done.RowsAffected(), c.step.Label+": "+reason)
		return err
	})
	c.nextStep()
	return err
}
