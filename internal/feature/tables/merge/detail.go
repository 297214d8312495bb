package merge

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// DescribeImport records the columns that an imported file has, and when it was uploaded. Call it before the file's
// pages merge. A zero time keeps the one that is recorded.
func DescribeImport(ctx context.Context, conn *pgx.Conn, uri string, columns []string, uploaded time.Time) error {
	var at *time.Time
	if !uploaded.IsZero() {
		at = &uploaded
	}
	_, err := conn.Exec(ctx, `
		insert into sluice.source_detail as old (uri, columns, upload_datetime) values ($1, $2::text[], $3::timestamptz)
		on conflict (uri) do update set columns = excluded.columns, upload_datetime = greatest(old.upload_datetime, excluded.upload_datetime)`,
		uri, columns, at)
	if err != nil {
		return fmt.Errorf("record the columns of %s: %w", uri, err)
	}
	return nil
}

// DeleteSourceDetail deletes the row of source_detail for a URI that has no source rows left.
func DeleteSourceDetail(ctx context.Context, conn *pgx.Conn, uri string) error {
	_, err := conn.Exec(ctx, `delete from sluice.source_detail where uri = $1`, uri)
	return err
}
