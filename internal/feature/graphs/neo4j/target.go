// Package neo4j is the target that keeps graphs in Neo4j.
//
// Several graphs can share a database, also those of different installations. A uid is derived from its graph's id, so
// two graphs never write the same node, and a sweep deletes only what carries its graph's id. Two installations can have
// graphs with the same id, so the graph's stamp node names the one installation that may write it.
//
// Each transaction first locks that stamp node, so a graph's writes run one at a time. Only a code is ever written
// into a statement; all else is a parameter. Sluice's own labels begin with _, which no code can.
package neo4j

import (
	"context"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/platform/fault"
)

// sweepRows limits what one transaction of a sweep deletes, because Neo4j holds a transaction in memory.
const sweepRows = 10_000

// runner runs a statement in a transaction, and returns the count that it gives, or 0.
type runner func(statement string, parameters map[string]any) (int64, error)

type database interface {
	// transact commits unless work fails, and may call it more than once.
	transact(ctx context.Context, work func(runner) error) error
	Close(ctx context.Context) error
}

type target struct{ database }

// createConstraints uses a transaction for each constraint, because a schema change cannot share one with a write.
func (t target) createConstraints(ctx context.Context) error {
	for _, constraint := range []string{uniqueStamps, uniqueNodes} {
		err := t.transact(ctx, func(run runner) error {
			_, err := run(constraint, nil)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// locked runs work under the graph's lock, unless the graph belongs to another installation.
func (t target) locked(ctx context.Context, g graph.Graph, work func(runner) error) error {
	return t.transact(ctx, func(run runner) error {
		owned, err := run(lockStamp, map[string]any{"graph": g.ID, "installation": g.Installation})
		if err != nil {
			return err
		}
		if owned == 0 {
			return fault.Conflict.New("another installation of Sluice keeps its graph %[1]s in this database, so nothing was written: "+
				"point this Connection at another database or, if that installation is gone for good, run "+
				"MATCH (g:_SluiceStamp {sluice_graph: '%[1]s'}) DELETE g in Neo4j. Then run `sluice kg rebuild`", g.ID)
		}
		return work(run)
	})
}

func (t target) Write(ctx context.Context, batch graph.Batch) error {
	steps, err := stepsOf(batch)
	if err != nil {
		return err
	}
	g := batch.Graph
	return t.locked(ctx, g, func(run runner) error {
		raised, err := run(raiseStamp, map[string]any{"graph": g.ID, "stamp": g.Stamp})
		if err != nil {
			return err
		}
		if raised == 0 {
			return graph.ErrOvertaken
		}
		for _, step := range steps {
			written, err := run(step.statement, map[string]any{"tenant": g.Tenant, "rows": step.rows})
			if err != nil {
				return err
			}
			if step.needsEnds && written < int64(len(step.rows)) {
				return graph.ErrMissingEnd
			}
		}
		return nil
	})
}

// Sweep holds the graph's lock. Otherwise a batch could rewrite a row after the sweep has read it, and the row would be deleted.
func (t target) Sweep(ctx context.Context, g graph.Graph, before int64) error {
	for _, statement := range []string{sweepEdges, sweepNodes} {
		for deleted := int64(sweepRows); deleted == sweepRows; {
			err := t.locked(ctx, g, func(run runner) (err error) {
				deleted, err = run(statement, map[string]any{"tenant": g.Tenant, "graph": g.ID, "before": before, "limit": sweepRows})
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
