package archive

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/worker"
)

// describeImport records for the merge which columns an imported file has, and when it was uploaded. If this reading merges
// nothing, the earlier description stays, as the earlier rows do.
func describeImport(ctx context.Context, tx worker.Tx, archive *Archive, columns []string, uploaded time.Time) error {
	if archive.Origin != "" || columns == nil || archive.State != Merging && archive.Replaces {
		return nil
	}
	return tx.Pgx(func(conn *pgx.Conn) error { return merge.DescribeImport(ctx, conn, archive.URI, columns, uploaded) })
}

// reimportDate returns the date of an import's undated rows when the same bytes are read again. The rows keep their date, so that
// importing a file twice changes nothing. But if another upload has had some of their keys since, they get this upload's time.
func reimportDate(ctx context.Context, tx worker.Tx, last *Archive, uploaded time.Time) (time.Time, error) {
	if !uploaded.After(last.Published) {
		return last.Published, nil
	}
	if last.State.IsRetracted() || !last.Replaces && last.PagesMerged == 0 {
		return uploaded, nil
	}
	t, err := record.Named(last.Type)
	if err != nil {
		return time.Time{}, err
	}
	// The first release recorded no time of upload, but dated each import with it.
	var superseded bool
	err = tx.NewRaw(`
		select exists (
			select from ?0 own join ?0 other using (?1)
				join sluice.archive later on later.uri = other.uri left join sluice.source_detail detail on detail.uri = later.uri
			where own.uri = ?2 and later.origin = ''
				and coalesce(detail.upload_datetime, later.publish_datetime) > coalesce((select upload_datetime from sluice.source_detail where uri = ?2), ?3))`,
		bun.Ident(t.SourceTable()), bun.Ident(t.Key), last.URI, last.Published).Scan(ctx, &superseded)
	if superseded {
		return uploaded, err
	}
	return last.Published, err
}
