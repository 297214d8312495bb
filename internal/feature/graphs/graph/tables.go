package graph

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/migrations"
)

// Tables is the target in Sluice's own database: graph_node and graph_edge.
type Tables struct{ DB *bun.DB }

const writeNodes = `
	with batch as (select * from json_to_recordset($3::text::json) as (uid uuid, code text, name text, properties jsonb, gone bool)),
	deleted as (delete from graph_node where tenant = $1 and uid = any (array(select uid from batch where gone)))
	insert into graph_node (tenant, stamp, uid, code, name, properties)
	select $1, $2, uid, code, name, properties from batch where gone is null
	on conflict (uid, tenant) do update set (stamp, code, name, properties) = (excluded.stamp, excluded.code, excluded.name, excluded.properties)`

const writeEdges = `
	with batch as (select * from json_to_recordset($3::text::json) as (uid uuid, code text, from_uid uuid, to_uid uuid, properties jsonb, gone bool)),
	deleted as (delete from graph_edge where tenant = $1 and uid = any (array(select uid from batch where gone)))
	insert into graph_edge (tenant, stamp, uid, code, from_uid, to_uid, properties)
	select $1, $2, uid, code, from_uid, to_uid, properties from batch where gone is null
	on conflict (uid, tenant) do update set (stamp, code, from_uid, to_uid, properties)
		= (excluded.stamp, excluded.code, excluded.from_uid, excluded.to_uid, excluded.properties)`

// Write is that of a Target.
func (t Tables) Write(ctx context.Context, batch Batch) error {
	if err := migrations.GraphTables.Require(ctx, t.DB); err != nil {
		return err
	}
	err := t.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		err := tx.NewRaw(`
			insert into sluice.graph_stamp values (?, ?) on conflict (tenant) do update set stamp = excluded.stamp
			where graph_stamp.stamp <= excluded.stamp returning true`, batch.Graph.Tenant, batch.Graph.Stamp).Scan(ctx, new(bool))
		if errors.Is(err, sql.ErrNoRows) {
			return ErrOvertaken
		}
		if err == nil {
			err = ByIndex(ctx, tx)
		}
		if err == nil {
			err = writeRows(ctx, tx, writeNodes, batch.Graph, batch.Nodes)
		}
		if err == nil {
			err = writeRows(ctx, tx, writeEdges, batch.Graph, batch.Edges)
		}
		return err
	})
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == pgerrcode.ForeignKeyViolation && failure.TableName == "graph_edge" {
		return ErrMissingEnd
	}
	return err
}

func writeRows[T Node | Edge](ctx context.Context, tx bun.Tx, statement string, g Graph, rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	encoded, err := json.Marshal(rows)
	if err == nil {
		_, err = tx.Tx.ExecContext(ctx, statement, g.Tenant, g.Stamp, string(encoded))
	}
	return err
}

// Sweep is that of a Target.
func (t Tables) Sweep(ctx context.Context, g Graph, before int64) error {
	if err := migrations.GraphTables.Require(ctx, t.DB); err != nil {
		return err
	}
	_, err := t.DB.ExecContext(ctx, `
		delete from graph_edge where tenant = ?0 and stamp < ?1; delete from graph_node where tenant = ?0 and stamp < ?1`, g.Tenant, before)
	return err
}

// Close is that of a Target.
func (Tables) Close(context.Context) error { return nil }
