package tables_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/sheet"
)

func (s *site) exports() *export.Service {
	return &export.Service{DB: s.db, Sources: []export.Source{tables.ExportSource()}}
}

func into(content *bytes.Buffer, format sheet.Format) export.Sink {
	return export.To(format, func(string) (io.Writer, error) { return content, nil })
}

func (s *site) export(subject string, format sheet.Format) []byte {
	var content bytes.Buffer
	_, err := s.exports().Export(s.t.Context(), admin, into(&content, format), subject)
	require.NoError(s.t, err)
	return content.Bytes()
}

func TestAnExportReadsBackAsTheSameValues(t *testing.T) {
	t.Parallel()
	s, empty := newSite(t), newSite(t)
	s.write(generated(t, 1, 2))
	s.write(sample.Repository{day3: zipOf(t, record.Job, sample.Row{
		"job_id": "-7", "name": "=1+1", "address": "'=quoted", "description": "a\r\nb\t_x005F_x000D_ <&> \"c\";", "platform": "-", "boss_name": "@x",
		"longitude": "-116.3971234567891", "year": "0", "first_publish_datetime": "1899-12-28T15:54:17.000001Z",
	})})
	s.sync()
	want, types := s.values(), []string{"job", "company", "job_tag", "company_tag"}

	var disk export.Disk
	_, err := s.exports().Export(t.Context(), admin, disk.Repository(empty.dir, time.Now()), types...)
	paths, err := disk.Finish(err)
	require.NoError(t, err)
	assert.Len(t, paths, 4)
	empty.sync(func(a *plan.Args) { a.Timezone = "America/Lima" })
	assert.Equal(t, want, empty.values())
	_, err = s.exports().Export(t.Context(), admin, new(export.Disk).Repository(empty.dir, time.Now()), "job")
	require.ErrorContains(t, err, "job.zip is there already")

	for _, format := range sheet.Formats() {
		empty.forget()
		for _, subject := range types {
			empty.await(empty.importFile(subject+"."+string(format), s.export(subject, format)))
		}
		assert.Equal(t, want, empty.values(), format)
	}
}

func TestAFormulaStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|=1+1|-5", "b|=2+2|=3+3")})
	s.sync()
	assert.Contains(t, string(s.export("jobs", sheet.CSV)), "\r\na,,,'=1+1,,0,,,,,,,,,,-5,")

	book, err := excelize.OpenReader(bytes.NewReader(s.export("job", sheet.Workbook)))
	require.NoError(t, err)
	formula, err := book.GetCellFormula("Sheet1", "D2")
	require.NoError(t, err)
	value, err := book.GetCellValue("Sheet1", "D2")
	require.NoError(t, err)
	assert.Equal(t, []string{"", "=1+1"}, []string{formula, value})

	var rejected bytes.Buffer
	_, err = exporter.Rejected(t.Context(), s.exports(), admin, into(&rejected, sheet.CSV), archive.RejectedFilter{})
	require.NoError(t, err)
	assert.NotContains(t, rejected.String(), ",=")
}

func TestRejectedRowsAreListedCorrectedAndImported(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|good", "b|bad|面议")})
	s.sync()
	run := s.await(s.importFile("wide.csv", []byte("id,name,year\nc,fine,1\nd,cook, part-time,2\n")))
	s.await(s.importFile("companies.csv", []byte("公司,成立时间\nQuay,03/04/2025\n")))

	list := func(filter archive.RejectedFilter) (values []string, next string) {
		rows, err := s.archives.Rejected(t.Context(), admin, filter)
		require.NoError(t, err)
		for _, row := range rows {
			values = append(values, row.Type+" "+row.Value)
		}
		return values, paging.Next(filter.Request, rows)
	}
	first, next := list(archive.RejectedFilter{Type: record.Job, Request: paging.Request{Limit: 1}})
	rest, _ := list(archive.RejectedFilter{Type: record.Job, Request: paging.Request{After: next}})
	assert.Equal(t, []string{"job 面议", "job d,cook,part-time,2"}, append(first, rest...))
	ofRun, _ := list(archive.RejectedFilter{RunID: run.ID})
	assert.Equal(t, rest, ofRun)
	ofFile, _ := list(archive.RejectedFilter{File: s.file(day1).FileID[:12]})
	assert.Equal(t, first, ofFile)

	var content bytes.Buffer
	_, err := exporter.Rejected(t.Context(), s.exports(), admin, into(&content, sheet.CSV), archive.RejectedFilter{})
	require.ErrorContains(t, err, "of the types company, job, and a file holds one")
	_, err = exporter.Rejected(t.Context(), s.exports(), admin, into(&content, sheet.CSV), archive.RejectedFilter{Type: record.Job})
	require.NoError(t, err)
	run = s.await(s.importFile("mended.csv", []byte(strings.Replace(content.String(), "面议", "9000", 1))))
	assert.Equal(t, archive.Counts{Read: 2, Inserted: 1, Rejected: 1}, countsOf(run), "a row whose cells have slipped does not import unmended")
	assert.Equal(t, []string{"bad 9000.00 t"},
		s.lines(`select concat_ws(' ', name, salary_min, publish_datetime = '2025-03-01+08') from job where id = 'b'`), "it keeps its folder's date")
}

func TestAnExportLeavesWhatItsPathIs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	private, link, pipe := filepath.Join(dir, "private.csv"), filepath.Join(dir, "link.csv"), filepath.Join(dir, "pipe")
	require.NoError(t, errors.Join(os.WriteFile(private, nil, 0o600), os.Symlink(private, link), syscall.Mkfifo(pipe, 0o600)))
	reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()
	for _, path := range []string{private, link, pipe} {
		before, err := os.Lstat(path)
		require.NoError(t, err)
		var disk export.Disk
		file, err := disk.Create(path)
		require.NoError(t, err)
		_, err = disk.Create(path)
		require.ErrorContains(t, err, "would be written twice")
		_, err = io.WriteString(file, path)
		_, err = disk.Finish(err)
		require.NoError(t, err)
		after, err := os.Lstat(path)
		require.NoError(t, err)
		assert.Equal(t, before.Mode(), after.Mode(), path)
	}
	linked, err := os.ReadFile(private)
	require.NoError(t, err)
	piped, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, []string{link, pipe}, []string{string(linked), string(piped)})
}

func TestARejectedRowDoesNotImportUnmended(t *testing.T) {
	t.Parallel()
	s, book := newSite(t), excelize.NewFile()
	require.NoError(t, errors.Join(
		book.SetSheetRow("Sheet1", "A1", &[]any{"id", "name"}), book.SetSheetRow("Sheet1", "A2", &[]any{123456789012345000, "rounded"}),
		book.SetCellStr("Sheet1", "A3", "b"), book.SetCellFormula("Sheet1", "B3", "A3")))
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)
	s.await(s.importFile("book.xlsx", saved.Bytes()))
	s.await(s.importFile("semicolons.csv", []byte("id;salary_min;salary_max\na;15.000;20.000\nTotal;1;2\n")))

	exported := map[sheet.Format]*bytes.Buffer{sheet.CSV: {}, sheet.Workbook: {}}
	for format, content := range exported {
		_, err := exporter.Rejected(t.Context(), s.exports(), admin, into(content, format), archive.RejectedFilter{})
		require.NoError(t, err)
	}
	for format, content := range exported {
		assert.Equal(t, archive.Counts{Read: 4, Rejected: 4}, countsOf(s.await(s.importFile("mend."+string(format), content.Bytes()))), format)
	}
	half := strings.Replace(exported[sheet.CSV].String(), "#MEND 15.000", "15000", 1)
	assert.Zero(t, countsOf(s.await(s.importFile("half.csv", []byte(half)))).Inserted)
	s.await(s.importFile("whole.csv", []byte(strings.Replace(half, "#MEND 20.000", "20000", 1))))
	assert.Equal(t, []string{"a 15000.00 20000.00"}, s.lines(`select concat_ws(' ', id, salary_min, salary_max) from job`))
}
