package graph

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/worker/engine"
)

// State is how far a graph's target has come.
type State struct {
	Graph `bun:",extend"`
	// Nodes and Edges are those that are published.
	Nodes int64 `bun:"nodes" json:"nodes"`
	Edges int64 `bun:"edges" json:"edges"`
	// Pending and Failed count the changes that have not reached the target.
	Pending    int64 `bun:"pending" json:"pending"`
	Failed     int64 `bun:"failed" json:"failed"`
	Rebuilding bool  `bun:"rebuilding" json:"rebuilding"`
	// Error is the last failure, while some rows are FAILED.
	Error string `bun:"error" json:"error,omitempty"`
}

// Settled reports whether the target holds just what is published.
func (s State) Settled() bool { return s.Pending+s.Failed == 0 && !s.Rebuilding }

// States lists the graphs of the actor's tenant.
func (s *Service) States(ctx context.Context, actor access.Actor) ([]State, error) {
	if err := actor.RequireInTenant(access.Viewer); err != nil {
		return nil, err
	}
	states := []State{}
	err := s.Engine.DB.NewRaw(`
		select kg_graph.*, counts.*, sweep_before is not null as rebuilding, case when failed > 0 then (
			select detail from sluice.audit_log where tenant = ?0 and action = 'sync' and target = 'kg_graph/' || kg_graph.id and detail like 'FAILED%'
			order by id desc limit 1) end as error
		from sluice.kg_graph, lateral (
			select count(*) filter (where node and status = 'PUBLISHED') as nodes, count(*) filter (where not node and status = 'PUBLISHED') as edges,
				count(*) filter (where `+due+` and sync_status <> 'FAILED') as pending, count(*) filter (where sync_status = 'FAILED') as failed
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

// StartSync has the graphs of the actor's tenant synced now: for after a sync has failed for good, or was cancelled.
func (s *Service) StartSync(ctx context.Context, actor access.Actor) ([]Started, error) {
	return s.syncEach(ctx, actor, func(ctx context.Context, tx *engine.Tx, g *Graph) error {
		return g.audit(ctx, tx, actor, "sync.start", "")
	})
}

// Rebuild writes all that is published once more, and then deletes all else. The graphs can be read throughout.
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
			run, err := g.Sync(ctx, tx, actor)
			if err != nil {
				return err
			}
			started = append(started, Started{g.ID, run.ID})
		}
		return nil
	})
	return started, err
}
