package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/worker"
)

// maxPageBytes ends a page of very wide rows early, so that memory use does not depend on what the cells hold.
const maxPageBytes = 32 << 20

// maxUnstagedPageBytes is the largest page that is handed over in memory, since every slot of a worker may hold such a page.
const maxUnstagedPageBytes = 8 << 20

// stager reads a file into the table archive_page. A page is a range of the file's rows, including the rejected rows and the
// duplicates, so the counts of each page add up by themselves.
type stager struct {
	tx      worker.Tx
	archive *Archive
	now     time.Time // when the file was first read in this generation
	// rereading is set when a file of one page is read a second time. The stager then writes nothing.
	rereading bool
	// whole is the file's page, if it has only one and that is small.
	whole *stagedPage

	columns              []string // those of its type that the file has
	rows, rejected       int
	pageBytes            []int64 // of the pages that are full
	firstRejected        *record.RejectedRow
	best                 map[keyHash]rowPlace // of each key's highest-ranked row so far
	duplicates           map[int32][]int32
	lastFullRow, noteRow int // the last row with more than a key, and the first record below it

	// The page that is being filled.
	content    pageBuffer
	pageRows   int
	rejections []*record.RejectedRow
	// rejectedBytes count towards a page's size too, since its rejections are held in memory and written in one statement.
	rejectedBytes int
}

// keyHash replaces a key, to save memory. It is long enough that no two keys share one.
type keyHash [16]byte

type rowPlace struct {
	rank      record.Rank
	page, row int32
}

func (s *stager) stage(ctx context.Context, t *record.Type, content spool.File) error {
	options := ReadOptionsOf(s.archive)
	rows, header, above, err := openSheet(content, s.archive.Name, options)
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
	s.columns = layout.Columns()
	s.best, s.duplicates = map[keyHash]rowPlace{}, map[int32][]int32{}
	meant := options.Conventions(rows, location)
	meant.Now = s.now
	parser := layout.Parser(s.archive.URI, meant, s.archive.Published)
	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			s.recordWarnings(rows, parser, header, above)
			return s.finish(ctx)
		}
		if err == nil {
			err = cmp.Or(s.readRow(ctx, parser, row), meant.Err())
		}
		if err != nil {
			return err
		}
	}
}

func (s *stager) readRow(ctx context.Context, parser *record.Parser, row sheet.Row) error {
	if repeats, err := parser.IsRepeatedHeader(row); err != nil || repeats {
		return err
	}
	if !s.rereading && (s.pageRows == s.archive.PageSize || s.content.size+s.rejectedBytes > maxPageBytes) {
		if err := s.flush(ctx, false); err != nil {
			return err
		}
	}
	s.add(parser, row)
	return nil
}

// openSheet returns a reader of the rows below a file's header, the header, and the rows above it.
func openSheet(content spool.File, name string, options cells.ReadOptions) (rows *sheet.Reader, header sheet.Row, above []sheet.Row, err error) {
	rows, err = sheet.Open(content, sheet.Options{
		Name: name, Encoding: options.Encoding, Sheet: options.Sheet, IsHeader: record.IsHeader, MinHeaders: record.MinHeaders,
	})
	if err != nil {
		return nil, header, nil, err
	}
	if header, above, err = rows.Header(); err != nil {
		return nil, header, nil, errors.Join(err, rows.Close())
	}
	return rows, header, above, nil
}

func (s *stager) add(parser *record.Parser, row sheet.Row) {
	s.rows++
	s.pageRows++
	parsed, rejection := parser.Parse(row)
	if rejection != nil {
		if s.rejected++; s.rejected == 1 {
			s.firstRejected = rejection
		}
		if s.rejected <= s.archive.MaxRejected+1 { // a refused file keeps only enough rows to show why
			s.rejections = append(s.rejections, rejection)
			s.rejectedBytes += len(rejection.Value)
			for _, cell := range rejection.Cells {
				s.rejectedBytes += len(cell)
			}
			for _, bad := range rejection.BadCells {
				s.rejectedBytes += len(bad.Header) + len(bad.Value) + len(bad.Reason)
			}
		}
		return
	}
	here := rowPlace{parsed.Rank, int32(len(s.pageBytes) + 1), int32(row.Number)} //nolint:gosec // at most sheet.MaxRows
	s.content.add(here.row, parsed)
	if len(row.Cells) > 1 || parser.Type.IsTag() { // an empty list is only a key
		s.lastFullRow, s.noteRow = row.Number, 0
	} else if s.lastFullRow > 0 && s.noteRow == 0 {
		s.noteRow = row.Number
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

// flush ends the current page. It keeps a whole file's page in memory, and writes any other to archive_page.
func (s *stager) flush(ctx context.Context, whole bool) error {
	s.pageBytes = append(s.pageBytes, int64(s.content.size))
	defer func() { s.content.free(); s.pageRows, s.rejections, s.rejectedBytes = 0, nil, 0 }()
	if len(s.rejections) > 0 && !s.rereading {
		if _, err := s.tx.NewInsert().Model(&s.rejections).Returning("NULL").Exec(ctx); err != nil {
			return err
		}
	}
	if s.rejected > s.archive.MaxRejected {
		return ctx.Err() // the file will be refused, and is read on only to count its rows
	}
	firstRejected := 0
	if len(s.rejections) > 0 {
		firstRejected = s.rejections[0].Row
	}
	if whole {
		s.whole = &stagedPage{content: s.content, duplicates: s.duplicates[1], rejected: int64(len(s.rejections)), firstRejected: firstRejected}
		if s.content = (pageBuffer{}); s.rereading {
			s.whole.readAgain, s.whole.rejections = true, s.rejections
		}
		return nil
	}
	return s.tx.Pgx(func(conn *pgx.Conn) error {
		return copyRow(ctx, conn, `sluice.archive_page (uri, number, rejected, first_rejected, content)`,
			strings.NewReader(s.archive.URI), int4(len(s.pageBytes)), int4(len(s.rejections)), int4(firstRejected), s.content.reader())
	})
}

// finish writes the last page even if it is empty, because merging that page removes the rows of an earlier version.
func (s *stager) finish(ctx context.Context) error {
	if err := s.flush(ctx, s.rereading || len(s.pageBytes) == 0 && s.content.size <= maxUnstagedPageBytes); err != nil || s.whole != nil {
		return err
	}
	for page, rows := range s.duplicates {
		_, err := s.tx.ExecContext(ctx, `update sluice.archive_page set duplicates = ? where uri = ? and number = ?`,
			pgdialect.Array(rows), s.archive.URI, page)
		if err != nil {
			return err
		}
	}
	return nil
}

// maxIgnoredHeaders is how many of a file's ignored headers are kept for its report.
const maxIgnoredHeaders = 100

// recordWarnings notes in the archive what the file holds that was not read, and what was read but may not be data.
func (s *stager) recordWarnings(rows *sheet.Reader, parser *record.Parser, header sheet.Row, above []sheet.Row) {
	s.archive.IgnoredHeaders = parser.Ignored[:min(len(parser.Ignored), maxIgnoredHeaders)]
	warnings := []string{parser.Warning, warnOfRowsAbove(header, above)}
	if others := rows.OtherSheets(); others != "" && s.archive.Origin == "" {
		warnings = append(warnings, "other sheets hold records, and each needs an import of its own with --sheet: "+others)
	} else if others != "" {
		warnings = append(warnings, "other sheets hold records, and only one sheet of an archive is read, which --sheet chooses: "+others)
	}
	if column := parser.HeaderlessColumn(); column != "" {
		warnings = append(warnings, "column "+column+" has values but no header, and was not read")
	}
	if hidden := rows.HiddenRows(); hidden > 0 {
		warnings = append(warnings, english.Plural(hidden, "hidden row was", "hidden rows were")+" read with the others")
	}
	if s.noteRow > 0 {
		warnings = append(warnings, fmt.Sprintf("row %d has only a key, and was read as a record: if it is a note, retract the file and delete the row", s.noteRow))
	}
	s.archive.Warning = strings.Join(slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" }), "; ")
}

// warnOfRowsAbove warns of a row above the header that has too many cells for a title. It may be a record that a sort has moved.
func warnOfRowsAbove(header sheet.Row, above []sheet.Row) string {
	for _, row := range above {
		if len(row.Cells) > 2 || len(row.Cells) == 2 && len(header.Cells) <= 4 {
			return fmt.Sprintf("row %d is above the header in row %d, and was not read", row.Number, header.Number)
		}
	}
	return ""
}
