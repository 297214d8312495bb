package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/sheet"
	"github.com/sluice/sluice/internal/spool"
	"github.com/sluice/sluice/internal/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// A page of very wide rows ends early, so that memory does not depend on what the cells hold.
const maxPageBytes = 32 << 20

// A larger page is staged even if it is its file's only one, since each slot may hold a page that was handed over.
const maxWholeBytes = 8 << 20

// spare has the memory of pages that have merged. Growing a new one for each file took longer than parsing its dates.
var spare = sync.Pool{New: func() any { return new([]byte) }}

// stager reads a file into the table archive_page. A page is a range of the file's rows, the rejected ones and the
// duplicates too, so that its books balance by themselves.
type stager struct {
	tx      worker.Tx
	archive *models.Archive
	// again is set where a file of one page is read once more, which writes nothing.
	again bool
	// whole is the file's page, if it has only one and that is small.
	whole *staged

	rows, rejected int
	sizes          []int64 // of the pages that are full
	firstRejected  *models.RejectedRow
	best           map[keyHash]place // of each key's highest-ranked row so far
	duplicates     map[int32][]int32
	lastFull, note int // the last row with more than a key, and the first record below that

	// The page that is being filled.
	content    []byte
	pageRows   int
	rejections []*models.RejectedRow
}

// keyHash stands for a key in a fraction of its memory. It is long enough that no two keys share one.
type keyHash [16]byte

type place struct {
	rank      record.Rank
	page, row int32
}

func (s *stager) stage(ctx context.Context, t *record.Type, content spool.File) error {
	rows, header, above, err := openSheet(content, s.archive.Name, sheet.Encoding(s.archive.Encoding))
	if err != nil {
		return err
	}
	defer rows.Close()
	layout, err := t.Layout(header)
	if err != nil {
		return err
	}
	location, err := zone.Name(s.archive.Timezone).Load()
	if err != nil {
		return err
	}
	s.archive.Warning = cmp.Or(layout.Warning, warnOfRowsAbove(header, above))
	s.content = (*spare.Get().(*[]byte))[:0] //nolint:errcheck // it holds no other
	s.best, s.duplicates = map[keyHash]place{}, map[int32][]int32{}
	meant := record.Conventions{Zone: location, Date1904: rows.Date1904, Delimiter: rows.Delimiter}
	parser := layout.Parser(s.archive.URI, meant, s.archive.Published)
	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return s.finish(ctx)
		}
		if err == nil {
			err = s.take(ctx, parser, row)
		}
		if err != nil {
			return err
		}
	}
}

func (s *stager) take(ctx context.Context, parser *record.Parser, row sheet.Row) error {
	if repeats, err := parser.Repeats(row); err != nil || repeats {
		return err
	}
	if !s.again && (s.pageRows == s.archive.PageSize || len(s.content) > maxPageBytes) {
		if err := s.flush(ctx, false); err != nil {
			return err
		}
	}
	s.add(parser, row)
	return nil
}

// openSheet returns a file's rows below its header.
func openSheet(content spool.File, name string, encoding sheet.Encoding) (rows *sheet.Reader, header sheet.Row, above []sheet.Row, err error) {
	if rows, err = sheet.Open(content, sheet.Options{Name: name, Encoding: encoding, IsHeader: record.IsHeader}); err != nil {
		return nil, header, nil, err
	}
	if header, above, err = rows.Header(); err != nil {
		return nil, header, nil, errors.Join(err, rows.Close())
	}
	return rows, header, above, nil
}

// warnOfRowsAbove tells a row that may be a record, which a sort has moved, from a title.
func warnOfRowsAbove(header sheet.Row, above []sheet.Row) string {
	for _, row := range above {
		if len(row.Cells) > 2 || len(row.Cells) == 2 && len(header.Cells) <= 4 {
			return fmt.Sprintf("row %d is above the header in row %d, and was not read", row.Number, header.Number)
		}
	}
	return ""
}

func (s *stager) add(parser *record.Parser, row sheet.Row) {
	s.rows++
	s.pageRows++
	parsed, rejection := parser.Parse(row)
	if rejection != nil {
		if s.rejected++; s.rejected == 1 {
			s.firstRejected = rejection
		}
		if s.rejected <= s.archive.MaxRejected+1 { // of a file that is refused, enough to see why
			s.rejections = append(s.rejections, rejection)
		}
		return
	}
	here := place{parsed.Rank, int32(len(s.sizes) + 1), int32(row.Number)} //nolint:gosec // at most sheet.MaxRows
	s.content = appendEntry(s.content, here.row, parsed)
	if len(row.Cells) > 1 || parser.Type.IsTag() { // an empty list is only a key
		s.lastFull, s.note = row.Number, 0
	} else if s.lastFull > 0 && s.note == 0 {
		s.note = row.Number
	}
	sum := sha256.Sum256([]byte(parsed.Key))
	key := keyHash(sum[:])
	if other, seen := s.best[key]; seen {
		if here.rank.Below(other.rank) {
			here, other = other, here
		}
		s.duplicates[other.page] = append(s.duplicates[other.page], other.row)
	}
	s.best[key] = here
}

func (s *stager) flush(ctx context.Context, whole bool) error {
	s.sizes = append(s.sizes, int64(len(s.content)))
	defer func() { s.content, s.pageRows, s.rejections = s.content[:0], 0, nil }()
	if len(s.rejections) > 0 && !s.again {
		if _, err := s.tx.NewInsert().Model(&s.rejections).Returning("NULL").Exec(ctx); err != nil {
			return err
		}
	}
	if s.rejected > s.archive.MaxRejected {
		return ctx.Err() // it reads on only to count
	}
	firstRejected := 0
	if len(s.rejections) > 0 {
		firstRejected = s.rejections[0].Row
	}
	if whole {
		s.whole = &staged{content: s.content, duplicates: s.duplicates[1], rejected: int64(len(s.rejections)), firstRejected: firstRejected}
		return nil
	}
	return s.tx.Pgx(func(conn *pgx.Conn) error {
		return copyRow(ctx, conn, `archive_page (uri, number, rejected, first_rejected, content)`,
			strings.NewReader(s.archive.URI), int4(len(s.sizes)), int4(len(s.rejections)), int4(firstRejected), bytes.NewReader(s.content))
	})
}

// finish writes the last page even if it is empty: merging that is what removes the rows of an earlier file.
func (s *stager) finish(ctx context.Context) error {
	if s.note > 0 && s.archive.Warning == "" {
		s.archive.Warning = fmt.Sprintf("row %d has only a key, and was read as a record: if it is a note, retract the file and delete the row", s.note)
	}
	if err := s.flush(ctx, s.again || len(s.sizes) == 0 && len(s.content) <= maxWholeBytes); err != nil || s.whole != nil {
		return err
	}
	for page, rows := range s.duplicates {
		_, err := s.tx.ExecContext(ctx, `update archive_page set duplicates = ? where uri = ? and number = ?`,
			pgdialect.Array(rows), s.archive.URI, page)
		if err != nil {
			return err
		}
	}
	return nil
}

// appendEntry adds a record to a page's content: its row's number, its key and its tuples.
func appendEntry(content []byte, row int32, r record.Record) []byte {
	if need := len(r.Key) + len(r.Tuples) + 3*binary.MaxVarintLen32; need > cap(content)-len(content) {
		content = slices.Grow(content, max(need, min(len(content), 4<<20), 256<<10)) // append's own steps are small, and each copies all
	}
	content = binary.AppendVarint(content, int64(row))
	content = append(binary.AppendVarint(content, int64(len(r.Key))), r.Key...)
	return append(binary.AppendVarint(content, int64(len(r.Tuples))), r.Tuples...)
}

// readEntries returns the records of a page's content, less those of some rows.
func readEntries(content []byte, without []int32) []record.Record {
	skip := make(map[int64]bool, len(without))
	for _, row := range without {
		skip[int64(row)] = true
	}
	number := func() int64 {
		n, width := binary.Varint(content)
		content = content[width:]
		return n
	}
	field := func() (value []byte) {
		length := number()
		value, content = content[:length], content[length:]
		return value
	}
	var records []record.Record
	for len(content) > 0 {
		if row, key, tuples := number(), field(), field(); !skip[row] {
			records = append(records, record.Record{Key: string(key), Tuples: tuples})
		}
	}
	return records
}
