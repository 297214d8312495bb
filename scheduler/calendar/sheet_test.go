package calendar

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/timing"
)

func TestASheetOfDatesIsReadAsOtherFilesAre(t *testing.T) {
	t.Parallel()
	book := excelize.NewFile()
	_, err := book.NewSheet("Next")
	require.NoError(t, errors.Join(err, book.SetCellStr("Sheet1", "A1", "2026-01-01"), book.SetCellStr("Next", "A1", "2026-05-01")))
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)
	for name, file := range map[string]File{
		"dots":            {Content: []byte("01.05.2026\n")},
		"a later value":   {Content: []byte("date\n01/05/2026\n25/12/2026\n")},
		"the first value": {Content: []byte("12/25/2026\n05/01/2026\n")},
		"an option":       {Content: []byte("01/05/2026\n"), ReadOptions: cells.ReadOptions{Dates: cells.DayFirst}},
		"a fence":         {Content: []byte("```\n2026-05-01\n```\n")},
		"a sheet":         {Content: saved.Bytes(), ReadOptions: cells.ReadOptions{Sheet: "Next"}},
	} {
		days, _, err := readAll([]File{file})
		require.NoError(t, err, name)
		assert.Contains(t, days, timing.Date("2026-05-01"), name)
	}
	_, warnings, err := readAll([]File{{Name: "days.xlsx", Content: saved.Bytes()}})
	require.NoError(t, err)
	assert.Equal(t, []string{`days.xlsx has other sheets, and each needs an import of its own with --sheet: "Next"`}, warnings)
}
