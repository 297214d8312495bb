package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Inspector is a Source that may be in the target's own database.
type Inspector interface {
	// Inspect lends fn a connection to the source.
	Inspect(ctx context.Context, fn func(*pgx.Conn) error) error
	// Relation is the SQL for a table or a query, to follow FROM.
	Relation(ctx context.Context, shape *Shape) (string, error)
}

// checkNoOverlap refuses a pipeline that would write to a table that it reads. It asks the servers, so the answer depends neither
// on how the two connections are spelled nor on views and partitions in between.
func (a *attempt) checkNoOverlap(ctx context.Context, tables map[*feed]*targetTable) error {
	source, ok := a.source.(Inspector)
	if !ok {
		return nil
	}
	return source.Inspect(ctx, func(conn *pgx.Conn) error {
		if same, err := sameDatabase(ctx, conn, a.target.Conn); err != nil || !same {
			return err
		}
		readers := map[uint32][]*feed{}
		for _, f := range a.feeds {
			if f.now == nil || f.Stopped != "" {
				continue
			}
			relation, err := source.Relation(ctx, f.now)
			if err != nil {
				return err
			}
			read, err := tablesBehind(ctx, conn, relation)
			if err != nil {
				return wrap(f.String(), err)
			}
			for _, id := range read {
				readers[id] = append(readers[id], f)
			}
		}
		for _, f := range a.feeds {
			if table := tables[f]; table != nil && len(table.lacking) == 0 {
				if err := a.checkUnread(ctx, f, readers); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (a *attempt) checkUnread(ctx context.Context, f *feed, readers map[uint32][]*feed) error {
	written, err := tablesBehind(ctx, a.target.Conn, a.target.name(f.to))
	for _, id := range written {
		// A query may read what other feeds have copied, and may read its own table to add to it.
		i := slices.IndexFunc(readers[id], func(reader *feed) bool { return reader.from != "" || reader == f && !f.keeps() })
		if i >= 0 {
			return fault.Invalid.New("%s reads the same table as the pipeline writes, %s.%s: a pipeline never writes to its source. "+
				"Give it another target or schema, or give the table another name with `to`", readers[id][i], a.Route.Schema, f.to)
		}
	}
	return wrap("the target", err)
}

// sameDatabase also holds where the source is a standby of the target. A restored copy of a server has that server's system
// identifier, so two primaries are compared by the moment at which they started.
func sameDatabase(ctx context.Context, source, target *pgx.Conn) (bool, error) {
	var (
		id      uint32
		started time.Time
		standby bool
		same    bool
		system  int64
	)
	const database = `(select oid from pg_database where datname = current_database())`
	err := source.QueryRow(ctx, `select `+database+`, pg_postmaster_start_time(), pg_is_in_recovery()`).Scan(&id, &started, &standby)
	if err == nil && standby {
		err = source.QueryRow(ctx, `select system_identifier from pg_control_system()`).Scan(&system)
	}
	switch {
	case err != nil:
		return false, wrap("the source", err)
	case standby:
		err = target.QueryRow(ctx, `select `+database+` = $1 and system_identifier = $2 from pg_control_system()`, id, system).Scan(&same)
	default:
		err = target.QueryRow(ctx, `select `+database+` = $1 and pg_postmaster_start_time() = $2`, id, started).Scan(&same)
	}
	return same, wrap("the target", err)
}

// tablesBehind returns the ids of the tables that reading a relation reads. They are those that the planner locks.
func tablesBehind(ctx context.Context, conn *pgx.Conn, relation string) (ids []uint32, err error) {
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `explain select from `+relation); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `
			select relation from pg_locks join pg_class on pg_class.oid = relation
			where pid = pg_backend_pid() and relkind in ('r', 'p', 'f') and relnamespace <> 'pg_catalog'::regnamespace`)
		ids, err = pgx.CollectRows(rows, pgx.RowTo[uint32])
		return err
	})
	return ids, Blame(err)
}
