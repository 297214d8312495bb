package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// slotState is the state of a pipeline's slot and publication, with the source's settings and its user's privileges.
type slotState struct {
	Level, User             string
	Standby, Room, Creating bool
	// Confirmed is 0 where there is no slot that can be read.
	Confirmed       pipeline.Position
	Slot            bool
	Published, Owns bool
	// Whole says that the publication has all kinds of change, under the names of partitions' roots.
	Whole  bool
	Tables []string
	// End is where the log ends, and 0 on a standby.
	End pipeline.Position
}

func (s *source) readState(ctx context.Context) (slotState, error) {
	rows, _ := s.pool.Query(ctx, `
		select current_setting('wal_level'), quote_ident(current_user), pg_is_in_recovery(),
			(select count(*) from pg_replication_slots) < current_setting('max_replication_slots')::int, has_database_privilege(current_database(), 'create'),
			coalesce(case when wal_status <> 'lost' then confirmed_flush_lsn - '0/0' end, 0), slot_name is not null,
			p.oid is not null, coalesce(pg_has_role(pubowner, 'usage'), true), `+wholePublication+`,
			array(select prrelid::text from pg_publication_rel where prpubid = p.oid),
			case when pg_is_in_recovery() then 0 else pg_current_wal_insert_lsn() - '0/0' end
		from (select) one left join pg_replication_slots on slot_name = $1 and database = current_database() left join pg_publication p on pubname = $1`, s.slot)
	return pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[slotState])
}

func (s *source) CheckLog(ctx context.Context, subscription pipeline.Subscription) error {
	now, err := s.readState(ctx)
	switch at := subscription.StartAt; {
	case err != nil:
		return err
	case now.Level != "logical":
		return fault.Invalid.New("its wal_level is %s: run ALTER SYSTEM SET wal_level = logical and restart it, or use the mode full", now.Level)
	case now.Standby:
		return fault.Invalid.New("it is a standby: name the primary, or use the mode full")
	case subscription.From == 0 && at != "" && !strings.EqualFold(at, pipeline.Now):
		return fault.Invalid.New("startAt can only be now: PostgreSQL gives no changes from before a slot was made")
	case subscription.From == 0 && !now.Slot && !now.Room:
		return fault.Invalid.New("all its replication slots are taken: drop one, or raise max_replication_slots and restart it")
	}
	if err := s.checkNotLost(now, subscription); err != nil {
		return err
	}
	if err := s.checkPublishing(ctx, now, subscription); err != nil {
		return err
	}
	conn, err := s.dialLog(ctx)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == pgerrcode.InsufficientPrivilege {
		return fault.Forbidden.New("its user may not read the log: run ALTER ROLE %s REPLICATION", now.User)
	} else if err != nil {
		return connection.Unreachable(err)
	}
	connect.Hangup(ctx, conn)
	return nil
}

// checkNotLost refuses a log that lacks changes.
func (s *source) checkNotLost(now slotState, subscription pipeline.Subscription) error {
	switch {
	case subscription.From == 0:
		return nil
	case !now.Slot:
		return pipeline.Lost("the slot %s is gone", s.slot)
	case now.Confirmed == 0:
		return pipeline.Lost("the slot %s has lost its WAL, past max_slot_wal_keep_size or idle_replication_slot_timeout", s.slot)
	case now.Confirmed > subscription.From:
		return pipeline.Lost("the slot %s has been read past the savepoint", s.slot)
	case now.End < subscription.From:
		return pipeline.Lost("its log ends before the savepoint, as after a restore")
	case !now.Published:
		return pipeline.Lost("the publication %s is gone", s.slot)
	}
	for _, t := range subscription.Tables {
		if t.Copied != 0 && !slices.Contains(now.Tables, t.ID) {
			return pipeline.Lost("%s has been taken out of the publication %s", t.Name, s.slot)
		}
	}
	return nil
}

// Subscribe reuses a readable slot even for a new subscription, so that a frozen attempt that wakes here cannot drop the slot
// of another attempt.
func (s *source) Subscribe(ctx context.Context, subscription pipeline.Subscription) (pipeline.Position, error) {
	now, err := s.readState(ctx)
	if err == nil {
		err = s.checkNotLost(now, subscription)
	}
	// A slot cannot be read where its publication was not there yet.
	if err == nil && now.Slot && (now.Confirmed == 0 || !now.Published) {
		now.Confirmed, err = 0, s.dropSlot(ctx)
	}
	if err == nil {
		err = s.publish(ctx, now, subscription)
	}
	switch {
	case err != nil || subscription.From != 0:
		return subscription.From, err
	case now.Confirmed != 0:
		return now.Confirmed, nil
	}
	err = s.pool.QueryRow(ctx, `select lsn - '0/0' from pg_create_logical_replication_slot($1, 'pgoutput')`, s.slot).Scan(&now.Confirmed)
	return now.Confirmed, err
}

// evict ends the sessions that hold the slot or a snapshot for it. They may belong to a frozen worker.
func (s *source) evict(ctx context.Context) error {
	return pollUntil(ctx, func() (bool, error) {
		ended, err := queryColumn[bool](ctx, s, `
			select pg_terminate_backend(pid) from (
				select active_pid from pg_replication_slots where slot_name = $1 and active
				union select pid from pg_stat_activity where application_name = $1::text and usename = current_user) holders (pid)`, s.slot)
		return len(ended) == 0, err
	})
}

func (s *source) dropSlot(ctx context.Context) error {
	if err := s.evict(ctx); err != nil {
		return err
	}
	return s.exec(ctx, `select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = $1`, s.slot)
}

func (s *source) Release(ctx context.Context) error {
	if err := s.dropSlot(ctx); err != nil {
		return err
	}
	if now, err := s.readState(ctx); err != nil || !now.Published || !now.Owns {
		return err
	}
	return s.exec(ctx, `drop publication if exists `+s.slot)
}

func (s *source) Retained(ctx context.Context) (bytes int64, err error) {
	err = s.pool.QueryRow(ctx, `select coalesce(max(pg_current_wal_lsn() - restart_lsn), 0) from pg_replication_slots where slot_name = $1`, s.slot).Scan(&bytes)
	return bytes, err
}

// End returns the end of the log, and makes sure that the log is on disk up to there, since the server sends only flushed WAL.
// It forces a flush, where one is needed, by committing an empty message.
func (s *source) End(ctx context.Context) (end pipeline.Position, err error) {
	err = s.pool.QueryRow(ctx, `
		select case when inserted = pg_current_wal_flush_lsn() then inserted else pg_logical_emit_message(true, 'sluice', '') end - '0/0'
		from pg_current_wal_insert_lsn() inserted`).Scan(&end)
	return end, connection.MarkPermanent(err)
}
