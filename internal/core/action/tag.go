package action

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/worker"
)

// Tag is the action tag.
func Tag(datasets *dataset.Service) actions.Action { return tagging("tag", datasets, tag.Giver.Give) }

// Untag is the action untag.
func Untag(datasets *dataset.Service) actions.Action {
	return tagging("untag", datasets, tag.Giver.Take)
}

type tagger struct {
	Tag      string `json:"tag"`
	datasets *dataset.Service
	change   func(tag.Giver, context.Context, *pgx.Conn, string, []string) error
}

func tagging(name string, datasets *dataset.Service, change func(tag.Giver, context.Context, *pgx.Conn, string, []string) error) actions.Action {
	return builtin[tagger]{name, func(t tagger, params placeholder.Values) (actions.Caller, error) {
		t.Tag = params.Expand(t.Tag, placeholder.Verbatim)
		if err := tag.CheckName(t.Tag); err != nil {
			return nil, invalidField("with.tag", "%s", err)
		}
		t.datasets, t.change = datasets, change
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
		giver, err := tag.GiverOf(ctx, tx, t.datasets, batch.Audience, batch.Dataset)
		if err != nil {
			return err
		}
		return tx.Pgx(func(conn *pgx.Conn) error { return t.change(giver, ctx, conn, t.Tag, keys) })
	}
	return ctx.Err()
}
