package sheet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/sheet"
)

func TestTheFirstVisibleSheetIsReadAndOtherTablesAreNamed(t *testing.T) {
	t.Parallel()
	records := func(id string) string { return book(row(str("id"), str("year")) + row(str(id)))[sheetPart] }
	file := book(row(str("a note"))).
		with(indexPart, `<workbook xmlns:r="r"><sheets><sheet name="Chart" r:id="rId0"/><sheet name="Old" state="hidden" r:id="rId1"/>`+
			`<sheet name="Macro" state="veryHidden" r:id="rId2"/><sheet name="March" r:id="rId3"/><sheet name="Notes" r:id="rId4"/>`+
			`<sheet name="Blank form" r:id="rId5"/></sheets></workbook>`).
		with(relationPart, relations("chartsheet", "chart.xml", "worksheet", "1.xml", "worksheet", "2.xml", "worksheet", "3.xml",
			"worksheet", "worksheets/sheet1.xml", "worksheet", "5.xml")).
		with("xl/1.xml", records("old")).with("xl/2.xml", records("macro")).with("xl/3.xml", records("march")).
		with("xl/5.xml", book(row(str("id"), str("year")))[sheetPart]).stored(t)
	options := asText("")
	options.MinHeaders = 2
	for _, test := range []struct {
		name, id, others string
		position         int
	}{
		{"", "march", `"Old" (hidden), "Macro" (hidden)`, 0},
		{"march", "march", `"Old" (hidden), "Macro" (hidden)`, 0},
		{"Old", "old", `"Macro" (hidden), "March"`, 2},
	} {
		options.Sheet = test.name
		rows, err := sheet.Open(strings.NewReader(file), options)
		require.NoError(t, err)
		_, _, err = rows.Header()
		require.NoError(t, err)
		assert.Equal(t, test.others, rows.OtherSheets())
		assert.Equal(t, test.position, rows.SheetPosition())
		first, err := rows.Next()
		require.NoError(t, err)
		assert.Equal(t, test.id, string(first.Cells[0].Value))
		require.NoError(t, rows.Close())
	}
	options.Sheet = "Chart"
	_, err := readAs(file, options)
	require.ErrorContains(t, err, `no sheet of cells named "Chart": it has "Old" (hidden), "Macro" (hidden), "March", "Notes", "Blank form"`)
}
