package tables_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

// workbook is a workbook in the making, whose first sheet is Sheet1.
type workbook struct {
	*excelize.File
	t *testing.T
}

func newWorkbook(t *testing.T, rows ...[]any) workbook {
	return workbook{excelize.NewFile(), t}.with("Sheet1", rows...)
}

func (w workbook) with(sheet string, rows ...[]any) workbook {
	_, err := w.NewSheet(sheet)
	require.NoError(w.t, err)
	for i, row := range rows {
		first, err := excelize.CoordinatesToCellName(1, i+1)
		require.NoError(w.t, errors.Join(err, w.SetSheetRow(sheet, first, &row)))
	}
	return w
}

func (w workbook) format(code string, cells ...string) workbook {
	style, err := w.NewStyle(&excelize.Style{CustomNumFmt: &code})
	require.NoError(w.t, err)
	for _, cell := range cells {
		require.NoError(w.t, w.SetCellStyle("Sheet1", cell, cell, style))
	}
	return w
}

func (w workbook) merge(from, to string) workbook {
	require.NoError(w.t, w.MergeCell("Sheet1", from, to))
	return w
}

func (w workbook) bytes() []byte {
	content, err := w.WriteToBuffer()
	require.NoError(w.t, err)
	return content.Bytes()
}

func (s *site) rejections() []string {
	return s.lines(`select concat_ws(' ', row_number, column_name, value, reason) from sluice.rejected_row order by row_number`)
}

func TestAFormatDecidesWhatANumberIsAndRoundsNothing(t *testing.T) {
	t.Parallel()
	s, day := newSite(t), time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
	book := newWorkbook(t,
		[]any{"id", "name", "salary_min", "first_publish_datetime"},
		[]any{123, day, 1234.56},
		[]any{4567, 0.155, 0.155},
		[]any{"flag", true},
		[]any{"x", nil, day},
		[]any{"x", nil, nil, 0.5},
		[]any{"x", nil, nil, 45717},
		[]any{"x", nil, true},
	).format("000000", "A2").format("#,##0", "C2", "A3", "D7").format("0%", "B3", "C3").format("d/m/yy", "B2", "C5").format("h:mm", "D6")
	s.await(s.importFile("book.xlsx", book.bytes()))
	assert.Equal(t, []string{"000123 2025-03-01 1234.56", "4567 15.5% 0.16", "flag TRUE"}, s.lines(`select concat_ws(' ', id, name, salary_min) from job order by id`))
	assert.Equal(t, []string{
		"5 salary_min 2025-03-01 not a number: the cell is formatted as a date or a time",
		"6 first_publish_datetime 12:00 not a date: the cell holds a time without a day",
		"7 first_publish_datetime 45717 not a date: the cell is formatted as an amount",
		"8 salary_min TRUE not a number",
	}, s.rejections())
}

func TestMergedCellsAreReadOrTheirRowIsRejected(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	book := newWorkbook(t,
		[]any{"id", "company_name", "name", nil, "salary_min", "salary_max"},
		[]any{"a", "Acme", "cook"},
		[]any{"b", nil, nil, "waiter"},
		[]any{"c", "Quay", "one", "two"},
		[]any{"d", "Quay", "driver", nil, 8000},
		[]any{"North"},
	).merge("C1", "D1").merge("B2", "B3").merge("C2", "D2").merge("E5", "F5").merge("A6", "F6")
	s.await(s.importFile("book.xlsx", book.bytes()))
	assert.Equal(t, []string{"a Acme cook", "b Acme waiter"}, s.lines(`select concat_ws(' ', id, company_name, name) from job order by id`))
	assert.Equal(t, []string{
		"4 name two its merged header covers another cell with a value: give each column a header of its own",
		"5 salary_min 8000 the cell is merged with the one under salary_max: unmerge them, and give each its own value",
		"6 job_id North the cell is merged with the one under company_name: unmerge them, and give each its own value",
	}, s.rejections())
}
