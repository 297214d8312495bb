package builtin

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/migrations"
)

// tagStore is the dataset.TagStore of job_tag or company_tag.
type tagStore struct{ tags *record.Type }

// uriOf returns the URI of an audience's tags. It cannot clash with a person's, whose name would have its colon escaped.
func uriOf(audience string) string { return "data://audience:" + audience + "@system-audience" }

func (s tagStore) Table() string { return s.tags.Name }

func (tagStore) Group() migrations.Group { return migrations.JobTables }

func (s tagStore) Give(ctx context.Context, conn *pgx.Conn, audience, tag string, keys []string) error {
	return merge.Tag(ctx, conn, s.tags, uriOf(audience), tag, keys)
}

func (s tagStore) Take(ctx context.Context, conn *pgx.Conn, audience, tag string, keys []string) error {
	return merge.Untag(ctx, conn, s.tags, uriOf(audience), tag, keys)
}

func (s tagStore) TakeAll(ctx context.Context, conn *pgx.Conn, audience string) error {
	var keys []string
	query := fmt.Sprintf(`select array(select distinct %s::text from %s where uri = $1)`, s.tags.Key, s.tags.SourceTable())
	if err := conn.QueryRow(ctx, query, uriOf(audience)).Scan(&keys); err != nil {
		return err
	}
	return merge.Remove(ctx, conn, s.tags, uriOf(audience), keys)
}

func (s tagStore) Of(db bun.IDB, key string) *bun.RawQuery {
	return db.NewRaw(`select tag.name from ? join tag on tag.id = tag_id where ? = ?`, bun.Ident(s.tags.Name), bun.Ident(s.tags.Key), key)
}

func (s tagStore) Members(db bun.IDB, tag, after string) *bun.SelectQuery {
	query := browse.MembersOf(db, s.tags, tag)
	if after != "" {
		query.Where("? > ?", bun.Ident(s.tags.Key), after)
	}
	return query
}
