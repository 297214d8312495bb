package sheet_test

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/sluice/sluice/internal/platform/sheet"
)

func written(t *testing.T, format sheet.Format, cells ...sheet.Cell) *bytes.Buffer {
	var file bytes.Buffer
	w, err := sheet.NewWriter(&file, format, "job", []string{"id", "职位", "year", "=x"})
	require.NoError(t, err)
	require.NoError(t, w.Write(cells))
	require.NoError(t, w.Close())
	return &file
}

func TestNoWrittenTextIsAFormula(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"=1+1", "+1", "-1", "@SUM(1)", "\t=1"} {
		cells := []sheet.Cell{{Column: 1, Value: []byte(text)}, {Column: 2, Kind: sheet.Number, Value: []byte("-1.5")}}

		rows, err := csv.NewReader(written(t, sheet.CSV, cells...)).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{"\ufeffid", "职位", "year", "'=x"}, {"", "'" + text, "-1.5", ""}}, rows)

		book, err := excelize.OpenReader(written(t, sheet.Workbook, cells...))
		require.NoError(t, err)
		rows, err = book.GetRows("Sheet1")
		require.NoError(t, err)
		assert.Equal(t, [][]string{{"id", "职位", "year", "=x"}, {"", text, "-1.5"}}, rows)
		kind, err := book.GetCellType("Sheet1", "B2")
		require.NoError(t, err)
		assert.Equal(t, excelize.CellTypeInlineString, kind)
		require.NoError(t, book.Close())
	}
}

func FuzzWhatIsWrittenReadsBack(f *testing.F) {
	for _, text := range []string{
		"=1", "'=1", "''-", "' +", "'a", `"a",b;c`, "a\r\nb\rc\td", "_x000d_x005f_", "_x0041\x01", "<a>&amp;]]>", "a\ufffe\x0b😀", strings.Repeat("长", 40_000),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), ""))
		if text == "" || len(text) > sheet.MaxCellBytes {
			t.Skip("no cell holds it")
		}
		for _, format := range sheet.Formats() {
			options := asText("")
			options.Name = "job." + string(format)
			cells, err := readAs(written(t, format, sheet.Cell{Column: 1, Value: []byte(text)}).String(), options)
			require.NoError(t, err)
			require.Equal(t, []string{"A1=id", "B1=职位", "C1=year", "D1==x", "B2=" + text}, cells, format)
		}
	})
}
