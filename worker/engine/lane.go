package engine

import (
	"context"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

// startQueued starts the first run of each lane that has come free.
func (e *Engine) startQueued(ctx context.Context) error {
	_, err := e.DB.ExecContext(ctx, `
		with started as (
			update sluice.run set status = 'running' where id in (
				select id from sluice.run where status = 'queued' and id in (
					select distinct on (lane) id from sluice.run queued
					where status = 'queued' and not exists (select from sluice.run where lane = queued.lane and status = 'running')
					order by lane, create_datetime)
				for no key update skip locked)
			returning id)
		update sluice.task set due_datetime = now() where run_id = any (array(select id from started)) and status = 'READY'`)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == pgerrcode.UniqueViolation {
		return nil // another run took the lane first
	}
	return err
}
