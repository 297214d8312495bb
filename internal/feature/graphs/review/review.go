// Package review turns an extraction's mentions into candidates, and candidates that people approve into a published graph.
//
// A node or an edge has one confirm row, however many extractions have found it. That row is PUBLISHED exactly while a
// published candidate stands for it or, for a node, while a published edge ends there. Its name and properties come from
// published candidates alone. Every change holds the graph's lock.
//
// A caller can say what it has seen: the revision at which it read the candidates, or the digest of a dry run. Under that
// lock, a change that is based on something out of date is refused.
package review

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/worker/engine"
)

// Service has the operations of this package.
type Service struct{ Engine *engine.Engine }

// tables are those of one kind of element.
type tables struct {
	kind               extraction.ElementKind
	candidate, confirm bun.Ident
	// own are the columns that its confirm rows have, and those of the other kind lack.
	own bun.Safe
}

var (
	entities  = tables{extraction.Entity, "sluice.kg_entity_candidate", "sluice.kg_entity_confirm", "name"}
	relations = tables{extraction.Relation, "sluice.kg_relation_candidate", "sluice.kg_relation_confirm", "from_uid, to_uid"}
	bothKinds = []tables{entities, relations}
)

// session is a transaction on one extraction.
type session struct {
	*engine.Tx
	actor      access.Actor
	extraction *extraction.Extraction
	graph      *graph.Graph // nil in a session that only looks
}

// change runs fn under the locks of an extraction and its graph.
func (s *Service) change(ctx context.Context, actor access.Actor, id string, fn func(context.Context, *session) error) error {
	return s.look(ctx, actor, access.Operator, id, func(ctx context.Context, in *session) (err error) {
		if in.graph, err = graph.Lock(ctx, in, in.extraction.Graph); err != nil {
			return err
		}
		if in.extraction, err = extraction.Lock(ctx, in, id); err != nil {
			return err
		}
		return fn(ctx, in)
	})
}

func (s *Service) look(ctx context.Context, actor access.Actor, role access.Role, id string, fn func(context.Context, *session) error) error {
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		e, err := extraction.Find(ctx, tx, actor, role, id)
		if err == nil {
			err = graph.ByIndex(ctx, tx)
		}
		if err != nil {
			return err
		}
		return fn(ctx, &session{Tx: tx, actor: actor, extraction: e})
	})
}

// sql makes a statement in which ?0 is the extraction's id, and its other arguments follow.
func (in *session) sql(statement string, args ...any) *bun.RawQuery {
	return in.NewRaw(statement, append([]any{in.extraction.ID}, args...)...)
}

func (in *session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := in.sql(statement, args...).Exec(ctx)
	return err
}

func (in *session) audit(ctx context.Context, action, detail string, args ...any) error {
	return extraction.Audit(ctx, in, in.actor, in.extraction, action, detail, args...)
}
