package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const expireInterval = 500 * time.Millisecond

// expire takes back the tasks of the attempts whose lease has run out, and returns how many.
func (e *Engine) expire(ctx context.Context) (int, error) {
	ctx = connect.WithShare(ctx, connect.Recovery)
	// This comes first, and outside any transaction, because a frozen worker may hold the locks that are needed below.
	failure := e.endFrozenSessions(ctx)
	var overdue []models.Attempt
	err := e.db.NewSelect().Model(&overdue).ExcludeColumn("log").
		Where("end_datetime is null and lease_datetime < now()").Scan(ctx)
	if err != nil {
		return 0, err
	}
	expired := 0
	for _, attempt := range overdue {
		switch err := e.expireOne(ctx, attempt); {
		case err == nil:
			expired++
		case !errors.Is(err, worker.ErrStale):
			// The blocking session's lease may have run out by now. Either way, the other overdue tasks must not wait for it.
			failure = cmp.Or(failure, err, e.endFrozenSessions(ctx))
		}
	}
	return expired, failure
}

// endFrozenSessions ends two kinds of session that PostgreSQL's own time-out misses. The first belongs to an attempt whose lease
// has run out. That includes an attempt that has ended, because a worker that wakes may begin a transaction and freeze again. The
// second has written, as a claim or a dispatch does, and cannot commit until its client reads a long reply.
func (e *Engine) endFrozenSessions(ctx context.Context) error {
	_, err := e.db.ExecContext(ctx, `
		select pg_terminate_backend(pid) from pg_stat_get_activity(null)
		where datid = (select oid from pg_database where datname = current_database()) and case
			when starts_with(application_name, ?0) then
				(select lease_datetime < now() from sluice.task_attempt where id = substr(application_name, length(?0) + 1))
			else application_name = current_setting('application_name') and wait_event = 'ClientWrite'
				and backend_xid is not null and query_start < now() - ?1::interval end`,
		sessionPrefix, interval(e.Lease))
	return err
}

func (e *Engine) expireOne(ctx context.Context, attempt models.Attempt) error {
	var (
		task *models.Task
		t    transition
	)
	err := e.InTx(ctx, func(ctx context.Context, tx *Tx) (err error) {
		// Waiting for ever would keep this loop from ending the session that it waits for.
		if _, err := tx.ExecContext(ctx, `set local lock_timeout = '500ms'`); err != nil {
			return err
		}
		task, t, err = tx.recordEarlyEnd(ctx, attempt.TaskID, attempt.ID, earlyEnd{
			result: models.AttemptInterrupted,
			reason: fmt.Sprintf("its lease ran out: the worker %s died, froze or was cut off", attempt.Worker),
		})
		if err != nil {
			return err
		}
		// The worker may have woken and renewed it since.
		return oneRow(tx.ExecContext(ctx, `select from sluice.task_attempt where id = ? and lease_datetime < now()`, attempt.ID))
	})
	if err == nil {
		e.metrics.expiries.Inc()
		e.report(ctx, task, t, attempt.Lease.Sub(attempt.Started))
	}
	return err
}

// endSession rolls back the transaction that an attempt has open, if any.
func (e *Engine) endSession(ctx context.Context, token string) error {
	_, err := e.db.ExecContext(connect.WithShare(ctx, connect.Recovery), `select pg_terminate_backend(pid) from pg_stat_activity where application_name = ?`,
		sessionPrefix+token)
	return err
}
