package graph

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/migrations"
)

// Target is a database that holds graphs. The package graphtest is its conformance suite.
type Target interface {
	// Write applies all of a batch or none, and may be repeated.
	Write(ctx context.Context, batch Batch) error
	// Sweep deletes the graph's nodes and edges that were last written with a stamp lower than before.
	Sweep(ctx context.Context, graph Graph, before int64) error
	Close(ctx context.Context) error
}

// Opener opens the target at a Connection's URL.
type Opener func(ctx context.Context, url string) (Target, error)

// The errors that every target's Write can return.
var (
	ErrOvertaken  = errors.New("the target has taken a later batch")
	ErrMissingEnd = errors.New("a node at the end of an edge is missing from the target: `sluice kg rebuild` puts it back")
)

// Batch is a set of changes to one graph, stamped with Graph.Stamp. Nodes are written before edges. Deleting a node deletes its edges.
type Batch struct {
	Graph Graph
	Nodes []Node
	Edges []Edge
}

// Node is an entity in a graph.
type Node struct {
	UID        string          `bun:"uid" json:"uid"`
	Code       string          `bun:"code" json:"code"`
	Name       string          `bun:"name" json:"name"`
	Properties json.RawMessage `bun:"properties" json:"properties"`
	// Gone marks a node to delete. It is set only in a Batch.
	Gone bool `bun:"gone" json:"gone,omitempty" hidden:"true"`
}

// Edge is a relation in a graph. Its UID is derived from its code and its ends.
type Edge struct {
	UID        string          `bun:"uid" json:"uid"`
	Code       string          `bun:"code" json:"code"`
	From       string          `bun:"from_uid" json:"from_uid"`
	To         string          `bun:"to_uid" json:"to_uid"`
	Properties json.RawMessage `bun:"properties" json:"properties"`
	Gone       bool            `bun:"gone" json:"gone,omitempty"`
}

// Drivers lists the drivers that a target's Connection may have.
func (s *Service) Drivers() []connection.Driver { return slices.Sorted(maps.Keys(s.Targets)) }

func (s *Service) open(ctx context.Context, name string) (Target, error) {
	if name == "" {
		return Tables{s.DB}, nil
	}
	spec, err := connection.Find(ctx, s.DB, name, s.Drivers()...)
	if err != nil {
		return nil, err
	}
	url, err := s.Connections.URL(ctx, s.DB, name, spec.Driver)
	if err != nil {
		return nil, err
	}
	return s.Targets[spec.Driver](ctx, url)
}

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

// Write implements Target.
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
			err = PreferIndexes(ctx, tx)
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

// Sweep implements Target.
func (t Tables) Sweep(ctx context.Context, g Graph, before int64) error {
	if err := migrations.GraphTables.Require(ctx, t.DB); err != nil {
		return err
	}
	_, err := t.DB.ExecContext(ctx, `
		delete from graph_edge where tenant = ?0 and stamp < ?1; delete from graph_node where tenant = ?0 and stamp < ?1`, g.Tenant, before)
	return err
}

// Close implements Target.
func (Tables) Close(context.Context) error { return nil }
