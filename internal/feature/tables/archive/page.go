package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// stagedPage is a page as its download left it.
type stagedPage struct {
	content       pageBuffer
	duplicates    []int32
	rejected      int64
	firstRejected int
	// readAgain is set if the page was read from its file a second time. rejections are the rows that this reading rejected.
	readAgain  bool
	rejections []*record.RejectedRow
}

// pageMerge is the state of one merge task.
type pageMerge struct {
	*stagedPage
	merge.Page
	replaces bool
	counts   Counts
	fileSize int64
}

// MergePage merges one page of a file. A process loads staged pages of up to maxPageBytes in all, whatever its concurrency.
func (s *Service) MergePage(ctx context.Context, task worker.Task, t *record.Type, page Page) error {
	s.initSemaphores()
	if err := s.mergeSlots[t].Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.mergeSlots[t].Release(1)
	handed, found := engine.HandedTo[*stagedPage](task)
	if !found {
		weight := min(page.Bytes, maxPageBytes)
		if err := s.pageMemory.Acquire(ctx, weight); err != nil {
			return err
		}
		defer s.pageMemory.Release(weight)
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		m := &pageMerge{stagedPage: handed, Page: merge.Page{Type: t, URI: page.URI}}
		err := tx.Pgx(func(conn *pgx.Conn) error {
			if err := m.load(ctx, conn, page); err != nil {
				return err
			}
			return m.merge(ctx, conn)
		})
		if errors.Is(err, pgx.ErrNoRows) {
			task.Log().InfoContext(ctx, "the file has been read again or retracted since, so this page writes nothing")
			return nil
		}
		if err != nil {
			return err
		}
		addCounters(tx, m.counts)
		if err := m.replaceRejections(ctx, tx); err != nil {
			return err
		}
		if err := m.reportRejections(ctx, tx); err != nil {
			return err
		}
		if page.Whole && !m.replaces && s.budgetCheckCanWait(m.fileSize) { // no later step needs the result
			engine.AtEnd(tx, addPageCounts, m.countArgs(page)...)
			return nil
		}
		if last, err := m.finishPage(ctx, tx, page); err != nil || !last || s.budgetCheckCanWait(m.fileSize) {
			return err
		}
		return s.enforceBudget(ctx, tx)
	})
}

// load locks the URI's row, so that no new generation begins while this page is merged, and loads the page.
func (m *pageMerge) load(ctx context.Context, conn *pgx.Conn, page Page) error {
	err := conn.QueryRow(ctx, `
		select replaces, (select size from sluice.file where id = file_id) from sluice.archive
		where uri = $1 and generation = $2 and pages_merged < pages for key share`, connect.Prepared, page.URI, page.Generation).
		Scan(&m.replaces, &m.fileSize)
	switch {
	case err != nil || m.stagedPage != nil:
	case page.Whole:
		m.stagedPage, err = readAgain(ctx, conn, m.Type, page.URI)
	default:
		m.stagedPage, err = loadStaged(ctx, conn, page)
	}
	return err
}

// readAgain rebuilds a file's only page from the stored bytes, for an attempt that was not handed the page.
func readAgain(ctx context.Context, conn *pgx.Conn, t *record.Type, uri string) (*stagedPage, error) {
	archive := &Archive{URI: uri}
	err := conn.QueryRow(ctx, `
		select file_id, name, timezone, encoding, sheet, dates, decimal_mark, max_rejected, publish_datetime, update_datetime
		from sluice.archive where uri = $1`, uri).
		Scan(&archive.FileID, &archive.Name, &archive.Timezone, &archive.Encoding, &archive.Sheet, &archive.Dates, &archive.Decimal,
			&archive.MaxRejected, &archive.Published, &archive.Changed)
	if err != nil {
		return nil, err
	}
	content, err := loadFile(ctx, conn, archive.FileID)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	reading := &stager{archive: archive, rereading: true, now: archive.Changed}
	if err := reading.stage(ctx, t, content); err != nil || reading.whole != nil {
		return reading.whole, err
	}
	return nil, errReadsDifferently
}

var errReadsDifferently = fault.Conflict.New("this release of Sluice reads the file otherwise than the one that downloaded it: sync it again")

func loadStaged(ctx context.Context, conn *pgx.Conn, page Page) (s *stagedPage, err error) {
	s, content := &stagedPage{}, make([]byte, 0, page.Bytes)
	for first := true; err == nil && (first || int64(len(content)) < page.Bytes); first = false {
		err = conn.QueryRow(ctx, `
			select substring(content from $3 for $4), duplicates, rejected, first_rejected from sluice.archive_page
			where uri = $1 and number = $2 and keys is null`, binaryValues, page.URI, page.Number, len(content)+1, chunkBytes).
			Scan(bytesAppender{&content}, &s.duplicates, &s.rejected, &s.firstRejected)
	}
	s.content = pageBuffer{[][]byte{content}, len(content)}
	return s, err
}

// bytesAppender scans bytes onto the end of a slice, which spares a copy.
type bytesAppender struct{ to *[]byte }

func (a bytesAppender) ScanBytes(value []byte) error {
	*a.to = append(*a.to, value...)
	return nil
}

func (m *pageMerge) merge(ctx context.Context, conn *pgx.Conn) error {
	write := merge.Add
	if m.replaces {
		write = merge.Replace
	}
	m.Records, m.counts.Duplicate, m.counts.Rejected = m.content.records(m.duplicates), int64(len(m.duplicates)), m.rejected
	changes, err := write(ctx, conn, m.Page)
	m.content.free() // of the records only the keys are used from here on
	b, records := &m.counts, int64(len(m.Records))
	b.Inserted, b.Updated, b.Unchanged = changes.Inserted, changes.Updated, records-changes.Inserted-changes.Updated
	b.Read = records + b.Duplicate + b.Rejected
	return err
}

// replaceRejections stores the rows that a second reading rejected. After an upgrade they may differ from the first's.
func (m *pageMerge) replaceRejections(ctx context.Context, tx worker.Tx) error {
	if !m.readAgain {
		return nil
	}
	_, err := tx.ExecContext(ctx, `delete from sluice.rejected_row where uri = ?`, m.URI)
	if err == nil && len(m.rejections) > 0 {
		_, err = tx.NewInsert().Model(&m.rejections).Returning("NULL").Exec(ctx)
	}
	return err
}

// reportRejections ends the task as partial if the page has rejected rows, and describes the first.
func (m *pageMerge) reportRejections(ctx context.Context, tx worker.Tx) error {
	if m.counts.Rejected == 0 {
		return nil
	}
	first := &record.RejectedRow{URI: m.URI, Row: m.firstRejected}
	if err := tx.NewSelect().Model(first).WherePK().Scan(ctx); err != nil {
		return err
	}
	if m.counts.Rejected == 1 {
		tx.Partial("rejected " + record.DescribeRejection(first))
	} else {
		tx.Partial(fmt.Sprintf("rejected %d rows; the first: %s", m.counts.Rejected, record.DescribeRejection(first)))
	}
	return nil
}

// addPageCounts adds a page to its file's counts, and says whether it is the last.
const addPageCounts = `
	with counted as (update sluice.task_data_merge set data_count = $2, update_datetime = now() where id = $3)
	update sluice.archive set read = read + $4, inserted = inserted + $5, updated = updated + $6, unchanged = unchanged + $7,
		duplicate = duplicate + $8, rejected = rejected + $9, pages_merged = pages_merged + 1, update_datetime = now(),
		state = case when pages_merged + 1 = pages then 'merged' else state end
	where uri = $1 returning pages_merged = pages`

// countArgs returns the arguments of addPageCounts.
func (m *pageMerge) countArgs(page Page) []any {
	b := m.counts
	return []any{m.URI, len(m.Records), page.DetailID, b.Read, b.Inserted, b.Updated, b.Unchanged, b.Duplicate, b.Rejected}
}

// finishPage adds the page to its file's counts. The last page also removes the rows that an earlier version of the file had and
// this one lacks. Pages of a type get here one at a time, under the merge's lock, so exactly one is the last.
func (m *pageMerge) finishPage(ctx context.Context, tx worker.Tx, page Page) (last bool, err error) {
	err = tx.Pgx(func(conn *pgx.Conn) error { return conn.QueryRow(ctx, addPageCounts, m.countArgs(page)...).Scan(&last) })
	if err == nil && !last {
		return false, m.markMerged(ctx, tx, page)
	}
	if err == nil && m.replaces {
		err = m.removeMissingKeys(ctx, tx)
	}
	if err == nil && !page.Whole {
		_, err = tx.ExecContext(ctx, `delete from sluice.archive_page where uri = ?`, m.URI)
	}
	return last, err
}

// markMerged frees a staged page's content. If the file replaces another, it keeps the page's keys for removeMissingKeys.
func (m *pageMerge) markMerged(ctx context.Context, tx worker.Tx, page Page) error {
	keys := []string{}
	if m.replaces {
		keys = m.Keys()
	}
	return tx.Pgx(func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `update sluice.archive_page set content = null, keys = $3::text[] where uri = $1 and number = $2`,
			m.URI, page.Number, keys)
		return err
	})
}

func (m *pageMerge) removeMissingKeys(ctx context.Context, tx worker.Tx) error {
	var lacking []string
	err := tx.NewRaw(`select ?0 from ?1 where uri = ?2 except select unnest(keys) from sluice.archive_page where uri = ?2 except select unnest(?3::text[])`,
		bun.Ident(m.Type.Key), bun.Ident(m.Type.SourceTable()), m.URI, pgdialect.Array(m.Keys())).Scan(ctx, &lacking)
	if err != nil || len(lacking) == 0 {
		return err
	}
	tx.Count("removed", int64(len(lacking)))
	return tx.Pgx(func(conn *pgx.Conn) error { return merge.Remove(ctx, conn, m.Type, m.URI, lacking) })
}
