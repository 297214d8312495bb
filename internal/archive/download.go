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

	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/source"
	"github.com/sluice/sluice/internal/spool"
	"github.com/sluice/sluice/internal/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

var (
	errOvertaken = errors.New("other bytes have been read at this URI since this download was asked for, so it does nothing")
	errRetracted = errors.New("the file has been retracted, so this download reads nothing")
)

// Requests writes the details of downloads of one type, and returns the requests for their tasks.
func Requests(ctx context.Context, tx bun.IDB, t *record.Type, downloads ...Download) ([]worker.Request, error) {
	if len(downloads) == 0 {
		return nil, nil
	}
	requests, details := make([]worker.Request, len(downloads)), make([]models.DataDownload, len(downloads))
	for i, download := range downloads {
		download.DetailID = models.NewID()
		config, err := json.Marshal(download)
		if err != nil {
			return nil, err
		}
		_, user, repo := download.Origin.Parts()
		name, _ := source.ParseName(download.Name) // an import is no part of anything
		details[i] = models.DataDownload{
			ID: download.DetailID, Type: t.DownloadTask, Username: user, RepoName: repo, Datetime: download.Published,
			Config: config, FileID: download.FileID, Seq: name.Part,
		}
		requests[i] = worker.Request{Type: t.DownloadTask, Args: download, Summary: download.Name, DataID: download.DetailID}
	}
	_, err := tx.NewInsert().Model(&details).Returning("NULL").Exec(ctx)
	return requests, err
}

// Download stores a file, reads all of it, and spawns a task for each page.
func (s *Service) Download(ctx context.Context, task worker.Task, t *record.Type, download Download) error {
	content, fingerprint, err := s.fetch(ctx, download)
	if err != nil {
		return err
	}
	defer content.Close()
	s.init()
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.reading.Release(1)
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		var retracted bool
		err := tx.Pgx(func(conn *pgx.Conn) (err error) {
			if retracted, err = retractedSince(ctx, conn, task, download.URI); err == nil && download.FileID == "" {
				download.FileID, err = storeFile(ctx, conn, download.Name, content)
			}
			return err
		})
		if err != nil {
			return err
		}
		archive, interrupts, err := beginReading(ctx, tx, download.archive(t, fingerprint, retracted), download)
		if errors.Is(err, errOvertaken) || errors.Is(err, errRetracted) {
			if task.Log().InfoContext(ctx, err.Error()); errors.Is(err, errRetracted) {
				tx.Count("retracted", 1)
			}
			return nil
		}
		if err != nil {
			return err
		}
		pages, err := read(ctx, tx, t, archive, content)
		if err != nil {
			return err
		}
		if interrupts && archive.State != models.Merging { // no page will replace the rows that the retraction has yet to remove
			tx.Spawn(Removal{archive.URI, archive.Type, archive.Generation}.request())
		}
		if archive.Warning != "" {
			task.Log().WarnContext(ctx, download.Name+": "+archive.Warning)
			tx.Count("warnings", 1)
		}
		return endReading(ctx, tx, t, download, archive, pages)
	})
}

// fetch takes bytes that are stored already from their folder too, if it sees them there unchanged, which is faster.
func (s *Service) fetch(ctx context.Context, download Download) (content *spool.Buffer, fingerprint string, err error) {
	if from := download.Source.Location; download.FileID == "" || from != "" && !source.IsRemote(from) {
		content, fingerprint, err = fingerprinted(s.Sources.Open(download.Source).Read(ctx, source.Entry{Path: download.Name, Fingerprint: download.Fingerprint}))
		if download.FileID == "" || err == nil && isFile(content, download.FileID) {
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

// archive is the row of a URI that this download is the first to read.
func (d Download) archive(t *record.Type, fingerprint string, retracted bool) *models.Archive {
	archive := &models.Archive{
		URI: d.URI, Origin: string(d.Origin), Name: d.Name, Type: t.Name, FileID: d.FileID, Fingerprint: fingerprint,
		Timezone: string(cmp.Or(d.Timezone, zone.Default)), Encoding: string(d.Encoding), PageSize: d.PageSize, MaxRejected: d.MaxRejected,
		Published: d.Published, State: models.Merging, Generation: 1,
	}
	if archive.Published.IsZero() {
		archive.Published = time.Now()
	}
	if retracted {
		archive.State = models.Retracted
	}
	return archive
}

// beginReading starts a new generation of a URI, once no page of the last one is being merged. interrupts says that
// this ends a retraction that had not finished.
func beginReading(ctx context.Context, tx worker.Tx, archive *models.Archive, download Download) (_ *models.Archive, interrupts bool, err error) {
	result, err := tx.NewInsert().Model(archive).On("conflict (uri) do nothing").Returning("NULL").Exec(ctx)
	if err != nil {
		return nil, false, err
	}
	if archive.State == models.Retracted {
		return nil, false, errRetracted
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted == 1 {
		return archive, false, err
	}
	var last models.Archive
	if err := tx.NewSelect().Model(&last).Where("uri = ?", archive.URI).For("update").Scan(ctx); err != nil {
		return nil, false, err
	}
	switch {
	case last.State.Withdrawn() && !download.Revives:
		return nil, false, errRetracted
	case last.Generation >= download.Generation && last.Fingerprint != archive.Fingerprint && !last.State.Withdrawn():
		return nil, false, errOvertaken
	}
	archive.Generation, archive.Replaces, archive.Created = last.Generation+1, last.Replaces || last.PagesMerged > 0, last.Created
	if download.Published.IsZero() {
		archive.Published = last.Published
	}
	if last.Type != archive.Type && archive.Replaces {
		return nil, false, fault.Conflict.New("this file is already merged as a %s file: retract it first", last.Type)
	}
	_, err = tx.ExecContext(ctx, `delete from archive_page where uri = ?0; delete from rejected_row where uri = ?0`, archive.URI)
	return archive, last.State == models.Retracting, err
}

// read stages a file's pages, and sets the archive's state. Only an error that is not the file's fault is returned.
func read(ctx context.Context, tx worker.Tx, t *record.Type, archive *models.Archive, content spool.File) (_ *stager, err error) {
	s := &stager{tx: tx, archive: archive}
	err = s.stage(ctx, t, content)
	switch {
	case fault.KindOf(err) == fault.Invalid:
		archive.State, archive.Error = models.Unreadable, connect.Text(err.Error())
		_, err = tx.ExecContext(ctx, `delete from rejected_row where uri = ?`, archive.URI)
	case err == nil && s.rejected > archive.MaxRejected:
		archive.State, archive.Read, archive.Rejected = models.Refused, int64(s.rejected), int64(s.rejected)
		archive.Error = fmt.Sprintf("%d of its %d rows were rejected, more than maxRejected (%d), so nothing was merged; the first: %s",
			s.rejected, s.rows, archive.MaxRejected, t.Describe(s.firstRejected))
	default:
		archive.Pages = len(s.sizes)
		return s, err
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `delete from archive_page where uri = ?`, archive.URI)
	}
	return nil, err
}

func endReading(ctx context.Context, tx worker.Tx, t *record.Type, download Download, archive *models.Archive, pages *stager) error {
	_, err := tx.ExecContext(ctx, `with archived as (?) update task_data_download set data_id = ?, update_datetime = now() where id = ?`,
		tx.NewUpdate().Model(archive).ExcludeColumn("create_datetime").Value("update_datetime", "now()").WherePK(),
		archive.FileID, download.DetailID)
	if err != nil {
		return err
	}
	tx.Count("files", 1)
	if archive.State != models.Merging {
		count(tx, archive.Books)
		tx.Fail(archive.Error)
		return nil
	}
	_, user, repo := download.Origin.Parts()
	details := make([]models.DataMerge, archive.Pages)
	for i := range details {
		page := Page{URI: archive.URI, Generation: archive.Generation, Number: i + 1, Bytes: pages.sizes[i], Whole: pages.whole != nil, DetailID: models.NewID()}
		config, err := json.Marshal(page)
		if err != nil {
			return err
		}
		details[i] = models.DataMerge{
			ID: page.DetailID, Type: t.MergeTask, Username: user, RepoName: repo, Datetime: archive.Published,
			FileID: archive.FileID, Config: config, PageNum: page.Number, PageSize: archive.PageSize,
		}
		summary := download.Name
		if archive.Pages > 1 {
			summary += fmt.Sprintf(", page %d of %d", page.Number, archive.Pages)
		}
		if request := (worker.Request{Type: t.MergeTask, Args: page, Summary: summary, DataID: page.DetailID}); page.Whole {
			engine.HandOver(tx, request, pages.whole)
		} else {
			tx.Spawn(request)
		}
	}
	_, err = tx.NewInsert().Model(&details).Returning("NULL").Exec(ctx)
	return err
}

func count(tx worker.Tx, books models.Books) {
	for name, n := range books.Counters() {
		tx.Count(name, n)
	}
}
