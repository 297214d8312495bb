package merge

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/record"
)

// DescribeImport records the columns that an imported file has, and when it was uploaded. Call it before the file's
// pages merge. A zero time keeps the one that is recorded.
func DescribeImport(ctx context.Context, conn *pgx.Conn, uri string, columns []string, uploaded time.Time) error {
	var at *time.Time
	if !uploaded.IsZero() {
		at = &uploaded
	}
	_, err := conn.Exec(ctx, `
		insert into source_detail as old (uri, columns, upload_datetime) values ($1, $2::text[], $3::timestamptz)
		on conflict (uri) do update set columns = excluded.columns, upload_datetime = greatest(old.upload_datetime, excluded.upload_datetime)`,
		uri, columns, at)
	if err != nil {
		return fmt.Errorf("record the columns of %s: %w", uri, err)
	}
	return nil
}

// Superseded reports whether a file that was uploaded after the one at uri has some of the same keys.
func Superseded(ctx context.Context, conn *pgx.Conn, t *record.Type, uri string) (superseded bool, err error) {
	err = conn.QueryRow(ctx, fmt.Sprintf(`
		select exists (
			select from %[1]s own join %[1]s other using (%[2]s) join source_detail later on later.uri = other.uri
			where own.uri = $1 and later.upload_datetime > coalesce((select upload_datetime from source_detail where uri = $1), '-infinity'))`,
		t.SourceTable(), t.Key), uri).Scan(&superseded)
	return superseded, err
}

// ForgetDetail deletes what is recorded of a URI that has no source rows left.
func ForgetDetail(ctx context.Context, conn *pgx.Conn, uri string) error {
	_, err := conn.Exec(ctx, `delete from source_detail where uri = $1`, uri)
	return err
}
