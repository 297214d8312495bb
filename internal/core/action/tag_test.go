package action_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/actions/actiontest"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// pgxTx is a real transaction, without the task that the engine's would need.
type pgxTx struct {
	worker.Tx
	conn *pgx.Conn
}

func (tx pgxTx) Pgx(fn func(*pgx.Conn) error) error { return fn(tx.conn) }

// tagging has every member hold the tag old, and takes the keys that a query gives for the effects.
func tagging(a actions.Action, tag, effects string) func(*testing.T) actiontest.Subject {
	return func(t *testing.T) actiontest.Subject {
		pool, err := pgxpool.New(t.Context(), testbed.DatabaseURL(t))
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		var keys []string
		for _, delivery := range actiontest.Deliveries() {
			keys = append(keys, delivery.Key)
		}
		_, err = pool.Exec(t.Context(), `
			insert into member_tag select 'actiontest', key, 'old', audience from unnest($1::text[]) key, unnest('{actiontest, other}'::text[]) audience`, keys)
		require.NoError(t, err)
		return actiontest.Subject{
			Action: a, With: `{"tag": "` + tag + `"}`,
			Effect: func(d *actions.Delivery) string { return d.Key },
			Effects: func() (keys []string) {
				require.NoError(t, pool.QueryRow(t.Context(), `select array(`+effects+`)`).Scan(&keys))
				return keys
			},
			InTx: func(ctx context.Context, commit func(context.Context, worker.Tx) error) error {
				return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return commit(ctx, pgxTx{conn: tx.Conn()}) })
			},
		}
	}
}

func TestTagConforms(t *testing.T) {
	t.Parallel()
	actiontest.Run(t, tagging(action.Tag(&dataset.Service{}), "new", `select key from member_tag where tag = 'new'`))
}

func TestUntagConforms(t *testing.T) {
	t.Parallel()
	actiontest.Run(t, tagging(action.Untag(&dataset.Service{}), "old", `select key from member_tag group by key having array_agg(audience) = '{other}'`))
}
