package archive

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

var (
	errSuperseded = errors.New("other bytes have been read at this URI since this download was asked for, so it does nothing")
	errRetracted  = errors.New("the file has been retracted, so this download reads nothing")
)

// archive returns the row of the download's URI, as it is for a first generation.
func (d Download) archive(t *record.Type, fingerprint string) *Archive {
	archive := &Archive{
		URI: d.URI, Origin: string(d.Origin), Name: d.Name, Type: t.Name, FileID: d.FileID, Fingerprint: fingerprint,
		Timezone: string(cmp.Or(d.Timezone, zone.Archives)), Encoding: string(d.Encoding), PageSize: d.PageSize, MaxRejected: d.MaxRejected,
		Sheet: d.Sheet, Dates: string(d.Dates), Decimal: string(d.Decimal),
		Published: d.Published, State: Merging, Generation: 1,
	}
	if archive.Published.IsZero() {
		archive.Published = cmp.Or(d.Uploaded, time.Now())
	}
	return archive
}

// retractedSince is the SQL condition that a URI was retracted after a task's run was created. Such a task reads nothing
// at that URI. Both arguments are SQL expressions.
func retractedSince(uri, taskID string) string {
	return `exists (select from sluice.retraction where starts_with(` + uri + `, prefix) and create_datetime > (
		select create_datetime from sluice.run where id = (select run_id from sluice.task own where own.id = ` + taskID + `)))`
}

// insertArchive inserts the row of a URI that has none. The row is retracted if the URI was retracted after the task's run began.
func insertArchive(ctx context.Context, tx worker.Tx, task worker.Task, a *Archive) (inserted, retracted bool, err error) {
	var batch pgx.Batch
	batch.Queue(shareRetractionLock)
	batch.Queue(`
		with since as (select `+retractedSince("$1::text", "$2")+` as retracted),
		inserted as (
			insert into sluice.archive (uri, origin, name, type, file_id, fingerprint, timezone, encoding, page_size, max_rejected, publish_datetime, generation, state)
			select $1, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 1, case when retracted then 'retracted' else 'merging' end from since
			on conflict (uri) do nothing returning true)
		select exists (table inserted), retracted from since`,
		a.URI, task.ID(), a.Origin, a.Name, a.Type, a.FileID, a.Fingerprint, a.Timezone, a.Encoding, a.PageSize, a.MaxRejected, a.Published,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&inserted, &retracted) })
	err = tx.Pgx(func(conn *pgx.Conn) error { return connect.SendBatch(ctx, conn, &batch) })
	return inserted, retracted, err
}

// beginGeneration starts a new generation of a URI, once no page of the previous one is being merged. interrupts reports that the
// new generation ends a retraction that had not finished.
func beginGeneration(ctx context.Context, tx worker.Tx, task worker.Task, archive *Archive, download Download) (_ *Archive, interrupts bool, err error) {
	inserted, retracted, err := insertArchive(ctx, tx, task, archive)
	if retracted {
		err = cmp.Or(err, errRetracted)
	}
	if err != nil || inserted {
		return archive, false, err
	}
	var last Archive
	if err := tx.NewSelect().Model(&last).Where("uri = ?", archive.URI).For("update").Scan(ctx); err != nil {
		return nil, false, err
	}
	if last.State.IsRetracted() {
		if err := mayRevive(ctx, tx, task, download); err != nil {
			return nil, false, err
		}
	} else if last.Generation >= download.Generation && last.Fingerprint != archive.Fingerprint {
		return nil, false, errSuperseded
	}
	archive.Generation, archive.Replaces = last.Generation+1, last.Replaces || last.PagesMerged > 0
	if download.Published.IsZero() {
		if archive.Published, err = reimportDate(ctx, tx, &last, download.Uploaded); err != nil {
			return nil, false, err
		}
	}
	if last.Type != archive.Type && archive.Replaces {
		return nil, false, fault.Conflict.New("this file is already merged as a %s file: retract it first", last.Type)
	}
	_, err = tx.ExecContext(ctx, `delete from sluice.archive_page where uri = ?0; delete from sluice.rejected_row where uri = ?0`, archive.URI)
	return archive, last.State == Retracting, err
}

// mayRevive returns errRetracted unless the download may read a retracted file. A retry has the arguments of a task
// that was asked for before the retraction, and any operator can start one.
func mayRevive(ctx context.Context, tx worker.Tx, task worker.Task, download Download) error {
	var trigger models.Trigger
	if err := tx.NewRaw(`select trigger from sluice.run where id = (select run_id from sluice.task where id = ?)`, task.ID()).Scan(ctx, &trigger); err != nil {
		return err
	}
	if !download.Revives || trigger == models.Retry {
		return errRetracted
	}
	return nil
}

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
