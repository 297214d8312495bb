// Package graph keeps each tenant's graph, in its target, equal to the confirm rows that are PUBLISHED. A confirm row is a row of
// kg_entity_confirm or kg_relation_confirm, and stands for one approved node or edge.
//
// Code that changes a confirm row holds the graph's lock, makes the row PENDING and calls [Graph.EnqueueSync]. A graph's syncs run one at
// a time. Each claims a batch as SYNCING, nodes before edges, writes it to the target, and marks the rows that are still SYNCING as SYNCED
// or FAILED. A batch's stamp is a fencing token: stamps rise, and a target refuses a batch that is older than its last one. So a frozen
// worker that wakes changes nothing.
package graph

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// syncRetries, with the engine's backoff, lets a sync wait about a week for its target.
const syncRetries = 1000

// SyncTask is the type of the task that syncs a graph. Its argument is the graph's id.
const SyncTask = worker.Type[string](handlers.GraphSync)

// CodeRule describes a valid code, for error messages.
const CodeRule = "up to 64 letters, digits, _ and -, the first a letter"

var codePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\pL[\pL\pN_-]{0,63}$`) }) // lazy: compiling takes milliseconds

// IsCode reports whether text is a valid code for a node or an edge. A target may safely write a valid code into a statement.
func IsCode(text string) bool { return codePattern().MatchString(text) }

// Service lists, syncs and rebuilds graphs.
type Service struct {
	DB          *bun.DB
	Engine      *engine.Engine
	Redact      func(string) string
	Connections *connection.Service
	Targets     map[connection.Driver]Opener
}

// Graph is one tenant's graph in one target.
type Graph struct {
	bun.BaseModel `bun:"table:sluice.kg_graph" json:"-"`

	ID     string `bun:"id,pk" json:"id"`
	Tenant string `bun:"tenant" json:"tenant"`
	// Target is the name of a Connection, or "" for Sluice's own database.
	Target      string `bun:"target" json:"target,omitempty"`
	Stamp       int64  `bun:"stamp" json:"-"`
	SweepBefore int64  `bun:"sweep_before,nullzero" json:"-"`
	// Installation distinguishes graphs with the same ID in a target that several installations share. Only the syncer sets it.
	Installation string `bun:"-" json:"-"`
}

// Ensure creates a tenant's graph in a target if it does not exist, and returns its id.
func Ensure(ctx context.Context, tx bun.IDB, tenant access.Tenant, target string) (string, error) {
	g := &Graph{Tenant: tenant.String(), Target: strings.ToLower(target)}
	g.ID = strings.TrimSuffix(g.Tenant+"/"+g.Target, "/")
	// The "not exists" avoids waiting for a transaction that has updated the row.
	_, err := tx.ExecContext(ctx, `
		insert into sluice.kg_graph (id, tenant, target) select ?0, ?1, ?2 where not exists (select from sluice.kg_graph where id = ?0)
		on conflict do nothing`, g.ID, g.Tenant, g.Target)
	return g.ID, err
}

// Lock locks and returns a graph. Call it before changing the graph's confirm rows, and before locking an extraction.
func Lock(ctx context.Context, tx bun.IDB, id string) (*Graph, error) {
	g := &Graph{ID: id}
	return g, tx.NewSelect().Model(g).WherePK().For("no key update").Scan(ctx)
}

// PreferIndexes makes the rest of a transaction use index scans. The planner's statistics mislead here, because the rows have usually just
// been written.
func PreferIndexes(ctx context.Context, tx bun.IDB) error {
	_, err := tx.ExecContext(ctx, `set local enable_seqscan = off; set local enable_bitmapscan = off; set local work_mem = '64MB'`)
	return err
}

func (g *Graph) resource() string { return "graph/" + g.ID }

func (g *Graph) audit(ctx context.Context, tx bun.IDB, actor access.Actor, action, detail string) error {
	return actor.AuditDetail(ctx, tx, action, "kg_graph/"+g.ID, detail)
}

// EnqueueSync returns a queued sync run, which will see the caller's changes. The caller must hold the graph's lock.
func (g *Graph) EnqueueSync(ctx context.Context, tx *engine.Tx, actor access.Actor) (*models.Run, error) {
	run := &models.Run{}
	err := tx.NewSelect().Model(run).Where("lane = ? and status = 'queued'", g.resource()).Limit(1).For("no key update").Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		task := SyncTask.Request(g.ID, worker.WithSummary(g.ID), worker.WithRetry(worker.Retry{Max: syncRetries}))
		run, err = tx.StartRun(ctx, engine.RunRequest{
			Resource: g.resource(), Lane: g.resource(), Trigger: models.Manual, Actor: actor.Name, Tasks: []worker.Request{task},
		})
	}
	if err != nil {
		return nil, err
	}
	// A sync that is waiting to retry is ahead of this run in the lane, so it is retried at once.
	var ahead []string
	err = tx.NewRaw(`select id from sluice.task where run_id = (select id from sluice.run where lane = ? and status = 'running') and status = 'ERROR'`,
		g.resource()).Scan(ctx, &ahead)
	if err == nil && len(ahead) > 0 {
		_, err = tx.RetryNow(ctx, ahead[0])
	}
	return run, err
}

// State is a graph with the progress of its sync.
type State struct {
	Graph `bun:",extend"`
	// Nodes and Edges count the published nodes and edges.
	Nodes int64 `bun:"nodes" json:"nodes"`
	Edges int64 `bun:"edges" json:"edges"`
	// Pending and Failed count the changes that have not reached the target.
	Pending    int64 `bun:"pending" json:"pending"`
	Failed     int64 `bun:"failed" json:"failed"`
	Rebuilding bool  `bun:"rebuilding" json:"rebuilding"`
	// Error is the last failure, while some rows are FAILED.
	Error string `bun:"error" json:"error,omitempty"`
}

// Settled reports whether the target holds exactly what is published.
func (s State) Settled() bool { return s.Pending+s.Failed == 0 && !s.Rebuilding }

// States lists the graphs of the actor's tenant.
func (s *Service) States(ctx context.Context, actor access.Actor) ([]State, error) {
	if err := actor.RequireInTenant(access.Viewer); err != nil {
		return nil, err
	}
	states := []State{}
	err := s.DB.NewRaw(`
		select kg_graph.*, counts.*, sweep_before is not null as rebuilding, case when failed > 0 then (
			select detail from sluice.audit_log where tenant = ?0 and action = 'sync' and target = 'kg_graph/' || kg_graph.id and detail like 'FAILED%'
			order by id desc limit 1) end as error
		from sluice.kg_graph, lateral (
			select count(*) filter (where node and status = 'PUBLISHED') as nodes, count(*) filter (where not node and status = 'PUBLISHED') as edges,
				count(*) filter (where `+needsSync+` and sync_status <> 'FAILED') as pending, count(*) filter (where sync_status = 'FAILED') as failed
			from (select true as node, graph, status, sync_status, projected from sluice.kg_entity_confirm
				union all select false, graph, status, sync_status, projected from sluice.kg_relation_confirm) confirm
			where graph = kg_graph.id) counts
		where tenant = ?0 order by id`, actor.Tenant.String()).Scan(ctx, &states)
	return states, err
}

// Started is the run that syncs a graph.
type Started struct {
	Graph string `json:"graph"`
	RunID string `json:"run_id"`
}

// StartSync starts a sync of each graph of the actor's tenant. It is needed after a sync has run out of retries or was cancelled.
func (s *Service) StartSync(ctx context.Context, actor access.Actor) ([]Started, error) {
	return s.syncEach(ctx, actor, func(ctx context.Context, tx *engine.Tx, g *Graph) error {
		return g.audit(ctx, tx, actor, "sync.start", "")
	})
}

// Rebuild rewrites everything that is published to the targets, and then deletes everything else. The graphs stay readable.
func (s *Service) Rebuild(ctx context.Context, actor access.Actor) ([]Started, error) {
	return s.syncEach(ctx, actor, func(ctx context.Context, tx *engine.Tx, g *Graph) error {
		var nodes, edges int64
		err := tx.NewRaw(`
			with nodes as (update sluice.kg_entity_confirm set sync_status = 'PENDING' where graph = ?0 and status = 'PUBLISHED' returning 1),
			edges as (update sluice.kg_relation_confirm set sync_status = 'PENDING' where graph = ?0 and status = 'PUBLISHED' returning 1)
			update sluice.kg_graph set (stamp, sweep_before) = (select next, next from (select `+nextStamp+` as next) once) where id = ?0
			returning (select count(*) from nodes), (select count(*) from edges)`, g.ID).Scan(ctx, &nodes, &edges)
		if err != nil {
			return err
		}
		return g.audit(ctx, tx, actor, "rebuild", fmt.Sprintf("%d nodes, %d edges", nodes, edges))
	})
}

func (s *Service) syncEach(ctx context.Context, actor access.Actor, before func(context.Context, *engine.Tx, *Graph) error) ([]Started, error) {
	if err := actor.RequireInTenant(access.Operator); err != nil {
		return nil, err
	}
	started := []Started{}
	err := s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		var graphs []*Graph
		if err := tx.NewSelect().Model(&graphs).Where("tenant = ?", actor.Tenant.String()).Order("id").For("no key update").Scan(ctx); err != nil {
			return err
		}
		for _, g := range graphs {
			if err := before(ctx, tx, g); err != nil {
				return err
			}
			run, err := g.EnqueueSync(ctx, tx, actor)
			if err != nil {
				return err
			}
			started = append(started, Started{g.ID, run.ID})
		}
		return nil
	})
	return started, err
}
