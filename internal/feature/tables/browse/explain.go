package browse

import (
	"context"
	"database/sql"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
)

// Explain says where each of a row's values came from. A company may be given by its name.
func (t Table[M]) Explain(ctx context.Context, actor access.Actor, id string) (e *merge.Explanation, err error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	if err := migrations.JobTables.Require(ctx, t.db); err != nil {
		return nil, err
	}
	keys := []string{connect.Text(strings.TrimSpace(id))}
	if t.records == record.Company {
		keys = append(keys, record.CompanyID(keys[0]))
	}
	err = t.db.RunInTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, `set local timezone = 'UTC'`); err != nil {
			return err
		}
		for _, key := range keys {
			if e, err = merge.Explain(ctx, tx, t.records, key); err != nil || len(e.Sources)+len(e.Tags) > 0 {
				return err
			}
		}
		return fault.NotFound.New("there is no %s with the id %s", t.records.Name, id)
	})
	return e, err
}
