// Package review groups an extraction's mentions into candidates, and publishes the candidates that people approve.
//
// A node or an edge has one confirm row, however many extractions have found it. That row is PUBLISHED exactly while a published candidate
// stands for it or, for a node, while a published edge ends there. Its name and properties come from published candidates alone. Every
// change holds the graph's lock.
//
// Locking is optimistic for callers. A caller may pass the revision at which it read the candidates, or the digest of a dry run. The
// change is refused if that revision or digest is out of date.
package review

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/worker/engine"
)

// Service groups, reviews and publishes candidates.
type Service struct{ Engine *engine.Engine }

// tables names the tables of one kind of element.
type tables struct {
	kind               extraction.ElementKind
	candidate, confirm bun.Ident
	// own lists the columns that only this kind's confirm table has.
	own bun.Safe
}

var (
	entities  = tables{extraction.Entity, "sluice.kg_entity_candidate", "sluice.kg_entity_confirm", "name"}
	relations = tables{extraction.Relation, "sluice.kg_relation_candidate", "sluice.kg_relation_confirm", "from_uid, to_uid"}
	bothKinds = []tables{entities, relations}
)

// reviewTx is a transaction on one extraction.
type reviewTx struct {
	*engine.Tx
	actor      access.Actor
	extraction *extraction.Extraction
	graph      *graph.Graph // nil unless the graph is locked for a change
}

// change runs fn under the locks of an extraction and its graph.
func (s *Service) change(ctx context.Context, actor access.Actor, id string, fn func(context.Context, *reviewTx) error) error {
	return s.withExtraction(ctx, actor, access.Operator, id, func(ctx context.Context, in *reviewTx) (err error) {
		if in.graph, err = graph.Lock(ctx, in, in.extraction.Graph); err != nil {
			return err
		}
		if in.extraction, err = extraction.Lock(ctx, in, id); err != nil {
			return err
		}
		return fn(ctx, in)
	})
}

func (s *Service) withExtraction(ctx context.Context, actor access.Actor, role access.Role, id string, fn func(context.Context, *reviewTx) error) error {
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		e, err := extraction.Find(ctx, tx, actor, role, id)
		if err == nil {
			err = graph.PreferIndexes(ctx, tx)
		}
		if err != nil {
			return err
		}
		return fn(ctx, &reviewTx{Tx: tx, actor: actor, extraction: e})
	})
}

// sql builds a statement in which ?0 is the extraction's id, and args start at ?1.
func (in *reviewTx) sql(statement string, args ...any) *bun.RawQuery {
	return in.NewRaw(statement, append([]any{in.extraction.ID}, args...)...)
}

func (in *reviewTx) exec(ctx context.Context, statement string, args ...any) error {
	_, err := in.sql(statement, args...).Exec(ctx)
	return err
}

func (in *reviewTx) audit(ctx context.Context, action, detail string, args ...any) error {
	return extraction.Audit(ctx, in, in.actor, in.extraction, action, detail, args...)
}
