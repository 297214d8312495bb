package action

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/worker"
)

// Tag is the action tag.
func Tag() actions.Action { return tagging("tag", tag.Giver.Give) }

// Untag is the action untag.
func Untag() actions.Action { return tagging("untag", tag.Giver.Take) }

type tagger struct {
	Tag    string `json:"tag"`
	change func(tag.Giver, context.Context, *pgx.Conn, string, []string) error
}

func tagging(name string, change func(tag.Giver, context.Context, *pgx.Conn, string, []string) error) actions.Action {
	return builtin[tagger]{name, func(t tagger, params placeholder.Values) (actions.Caller, error) {
		t.Tag = params.Expand(t.Tag, placeholder.Verbatim)
		if err := tag.CheckName(t.Tag); err != nil {
			return nil, wrong("with.tag", "%s", err)
		}
		t.change = change
		return t, nil
	}}
}

func (t tagger) traits() Traits { return Traits{Target: t.Tag, Local: true, OnlyNames: true} }

func (t tagger) Call(ctx context.Context, batch *actions.Batch) error {
	keys := make([]string, len(batch.Deliveries))
	for i, delivery := range batch.Deliveries {
		keys[i] = delivery.Key
	}
	batch.Commit = func(ctx context.Context, tx worker.Tx) error {
		return tx.Pgx(func(conn *pgx.Conn) error {
			return t.change(tag.Giver{Audience: batch.Audience, Dataset: batch.Dataset}, ctx, conn, t.Tag, keys)
		})
	}
	return ctx.Err()
}
