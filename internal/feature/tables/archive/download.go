package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// DownloadRequests inserts a row of task_data_download for each download, and returns the requests for their tasks.
func DownloadRequests(ctx context.Context, tx bun.IDB, t *record.Type, downloads ...Download) ([]worker.Request, error) {
	if len(downloads) == 0 {
		return nil, nil
	}
	requests, details := make([]worker.Request, len(downloads)), make([]DataDownload, len(downloads))
	for i, download := range downloads {
		download.DetailID = models.NewID()
		config, err := json.Marshal(download)
		if err != nil {
			return nil, err
		}
		_, user, repo := download.Origin.Parts()
		name, _ := source.ParseName(download.Name) // an import is no part of anything
		details[i] = DataDownload{
			ID: download.DetailID, Type: t.DownloadTask, Username: user, RepoName: repo, Datetime: download.Published,
			Config: config, FileID: download.FileID, Seq: name.Part,
		}
		requests[i] = worker.Request{Type: t.DownloadTask, Args: download, Summary: download.Name}
	}
	_, err := tx.NewInsert().Model(&details).Returning("NULL").Exec(ctx)
	return requests, err
}

// Download stores a file, reads all of it, and spawns a task for each page.
func (s *Service) Download(ctx context.Context, task worker.Task, t *record.Type, download Download) error {
	if err := migrations.JobTables.Require(ctx, s.DB); err != nil {
		return err
	}
	content, fingerprint, err := s.fetch(ctx, download)
	if download.FileID != "" && fault.KindOf(err) == fault.NotFound {
		return endWithoutBytes(ctx, task, download.archive(t, download.Fingerprint), err)
	} else if err != nil {
		return err
	}
	defer content.Close()
	s.initSemaphores()
	if err := s.readSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.readSlots.Release(1)
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		if download.FileID == "" {
			err := tx.Pgx(func(conn *pgx.Conn) (err error) {
				// A retraction takes its lock before the rows of files, so the other order could deadlock with it.
				if _, err = conn.Exec(ctx, shareRetractionLock, connect.Prepared); err == nil {
					download.FileID, err = storeFile(ctx, conn, download.Name, content)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		archive, interrupts, err := beginGeneration(ctx, tx, task, download.archive(t, fingerprint), download)
		if errors.Is(err, errSuperseded) || errors.Is(err, errRetracted) {
			if task.Log().InfoContext(ctx, err.Error()); errors.Is(err, errRetracted) {
				tx.Count("retracted", 1)
				return s.dropStopped(ctx, tx, download.FileID, task.ID())
			}
			return nil
		}
		if err != nil {
			return err
		}
		pages, err := stageFile(ctx, tx, t, archive, content)
		if err == nil {
			err = describeImport(ctx, tx, archive, pages.columns, download.Uploaded)
		}
		if err != nil {
			return err
		}
		if interrupts && archive.State != Merging { // no page will replace the rows that the retraction has yet to remove
			tx.Spawn(Removal{archive.URI, archive.Type, archive.Generation}.request())
		}
		if archive.Warning != "" {
			task.Log().WarnContext(ctx, download.Name+": "+archive.Warning)
			tx.Count("warnings", 1)
		}
		return finishDownload(tx, t, download, archive, pages)
	})
}

// endWithoutBytes ends a download whose stored bytes have been dropped. That is no failure if a retraction has stopped the
// download. Otherwise it returns the error dropped.
func endWithoutBytes(ctx context.Context, task worker.Task, archive *Archive, dropped error) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		if _, retracted, err := insertArchive(ctx, tx, task, archive); err != nil || !retracted {
			return cmp.Or(err, dropped)
		}
		task.Log().InfoContext(ctx, errRetracted.Error())
		tx.Count("retracted", 1)
		return nil
	})
}

// fetch returns a download's bytes. It reads even stored bytes from their folder if they are there unchanged, which is faster.
func (s *Service) fetch(ctx context.Context, download Download) (content *spool.Buffer, fingerprint string, err error) {
	if from := download.Source.Location; download.FileID == "" || from != "" && !source.IsRemote(from) {
		content, fingerprint, err = fingerprinted(s.Sources.Open(download.Source).Read(ctx, source.Entry{Path: download.Name, Fingerprint: download.Fingerprint}))
		if download.FileID == "" || err == nil && hasContentID(content, download.FileID) {
			return content, fingerprint, err
		}
		if err == nil {
			_ = content.Close() // it was only read
		}
	}
	err = s.withPgx(ctx, func(conn *pgx.Conn) (err error) {
		content, err = loadFile(ctx, conn, download.FileID)
		return err
	})
	return fingerprinted(content, err)
}

func fingerprinted(content *spool.Buffer, err error) (*spool.Buffer, string, error) {
	if err != nil {
		return nil, "", err
	}
	fingerprint, err := source.Fingerprint(content)
	if err != nil {
		return nil, "", errors.Join(err, content.Close())
	}
	return content, fingerprint, nil
}

// stageFile stages a file's pages, and sets the archive's state. A fault of the file goes into the archive, and is not returned.
func stageFile(ctx context.Context, tx worker.Tx, t *record.Type, archive *Archive, content spool.File) (_ *stager, err error) {
	s := &stager{tx: tx, archive: archive, now: time.Now()}
	err = s.stage(ctx, t, content)
	switch {
	case fault.KindOf(err) == fault.Invalid:
		archive.State, archive.Error = Unreadable, connect.Text(err.Error())
		_, err = tx.ExecContext(ctx, `delete from sluice.rejected_row where uri = ?`, archive.URI)
	case err == nil && s.rejected > archive.MaxRejected:
		archive.State, archive.Read, archive.Rejected = Refused, int64(s.rejected), int64(s.rejected)
		archive.Error = fmt.Sprintf("%d of its %d rows were rejected, more than maxRejected (%d), so nothing was merged; the first: %s",
			s.rejected, s.rows, archive.MaxRejected, record.DescribeRejection(s.firstRejected))
	default:
		archive.Pages = len(s.pageBytes)
		return s, err
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `delete from sluice.archive_page where uri = ?`, archive.URI)
	}
	return s, err
}

// finishDownload writes the archive's row, and spawns a merge task for each page.
func finishDownload(tx worker.Tx, t *record.Type, download Download, archive *Archive, pages *stager) error {
	a := archive
	engine.AtEnd(tx, `
		with detail as (
			update sluice.task_data_download set data_id = $3::text, warning = nullif($20, ''), ignored_headers = $24::text[], update_datetime = now() where id = $2)
		update sluice.archive set (file_id, origin, name, type, fingerprint, timezone, encoding, page_size, max_rejected, publish_datetime,
				state, generation, replaces, pages, read, rejected, error, warning, sheet, dates, decimal_mark, ignored_headers)
			= ($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, nullif($19, ''), nullif($20, ''), $21, $22, $23, $24::text[]),
			(pages_merged, inserted, updated, unchanged, duplicate, update_datetime) = (0, 0, 0, 0, 0, now())
		where uri = $1`,
		a.URI, download.DetailID, a.FileID, a.Origin, a.Name, a.Type, a.Fingerprint, a.Timezone, a.Encoding, a.PageSize, a.MaxRejected, a.Published,
		a.State, a.Generation, a.Replaces, a.Pages, a.Read, a.Rejected, connect.Text(a.Error), connect.Text(a.Warning),
		a.Sheet, a.Dates, a.Decimal, a.IgnoredHeaders)
	tx.Count("files", 1)
	if archive.State != Merging {
		addCounters(tx, archive.Counts)
		tx.Fail(archive.Error)
		return nil
	}
	_, user, repo := download.Origin.Parts()
	for i := range archive.Pages {
		page := Page{URI: archive.URI, Generation: archive.Generation, Number: i + 1, Bytes: pages.pageBytes[i], Whole: pages.whole != nil}
		page.DetailID = models.NewID()
		config, err := json.Marshal(page)
		if err != nil {
			return err
		}
		engine.AtEnd(tx, `
			insert into sluice.task_data_merge (id, type, username, repo_name, datetime, data_id, config, data_page_num, data_page_size)
			values ($1, $2, nullif($3, ''), nullif($4, ''), $5, $6, $7::text::jsonb, $8, $9)`,
			page.DetailID, t.MergeTask, user, repo, archive.Published, archive.FileID, string(config), page.Number, archive.PageSize)
		summary := download.Name
		if archive.Pages > 1 {
			summary += fmt.Sprintf(", page %d of %d", page.Number, archive.Pages)
		}
		if request := (worker.Request{Type: t.MergeTask, Args: page, Summary: summary}); page.Whole {
			engine.HandOver(tx, request, pages.whole)
		} else {
			tx.Spawn(request)
		}
	}
	return nil
}

func addCounters(tx worker.Tx, counts Counts) {
	for name, n := range counts.Counters() {
		tx.Count(name, n)
	}
}
