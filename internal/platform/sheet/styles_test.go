package sheet_test

import (
	"html"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/sheet"
)

const stylesPart = "xl/styles.xml"

// formatted is a workbook of one number. Its format is a code, or else the number of a built-in one.
func formatted(format, value string) files {
	id, custom := format, ""
	if n, err := strconv.Atoi(format); err != nil || n == 0 {
		id, custom = "164", `<numFmts><numFmt numFmtId="164" formatCode="`+html.EscapeString(format)+`"/></numFmts>`
	}
	return book(row(`<c s="1"><v>`+value+`</v></c>`)).
		with(relationPart, relations("worksheet", "worksheets/sheet1.xml", "styles", "styles.xml")).
		with(stylesPart, `<styleSheet>`+custom+`<cellStyleXfs><xf numFmtId="9"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="`+id+`"><alignment/></xf></cellXfs>`+
			`<dxfs><dxf><numFmt numFmtId="164" formatCode="0%"/></dxf></dxfs></styleSheet>`)
}

func onlyCell(t *testing.T, workbook files) sheet.Cell {
	t.Helper()
	row, err := open(t, workbook.stored(t)).Next()
	require.NoError(t, err)
	return row.Cells[0]
}

func TestANumberIsShownInItsFormatAndNeverRounded(t *testing.T) {
	t.Parallel()
	for _, test := range [][3]string{
		{"General", "1.2345678E7", "12345678"},
		{"General", "0.30000000000000004", "0.3"},
		{"000000", "123", "000123"},
		{"000", "12345", "12345"},
		{"0", "2.5", "2.5"},
		{"0", "0", "0"},
		{"0_ ", "42", "42"},
		{"2", "1.1", "1.10"},
		{"2", "-1.005", "-1.005"},
		{"4", "1234567.5", "1,234,567.50"},
		{"9", "0.15", "15%"},
		{"9", "0.155", "15.5%"},
		{"10", "0.07", "7.00%"},
		{"11", "123456", "123456"},
		{"49", "7", "7"},
		{`"No. 1;"000`, "7", "No. 1;007"},
		{`000\-0000`, "120034", "012-0034"},
		{`General" days"`, "1.5", "1.5 days"},
		{`0.0 USD`, "3", "3.0 USD"},
		{`[$€-407]#,##0.00`, "1200", "€1,200.00"},
		{`#,##0,"k"`, "12345", "12345"},
		{`# ?/?`, "1.3", "1.3"},
		{`0.00;[Red]0.00`, "-2", "-2.00"},
		{`0;(0);"none";@`, "-2", "(2)"},
		{`0;(0);"none";@`, "0", "none"},
		{`;;;`, "5", "5"},
		{`[<=9999999]###\-####;\(###\)\ ###\-####`, "5551234", "555-1234"},
		{`[<=9999999]###\-####;\(###\)\ ###\-####`, "2125551234", "(212) 555-1234"},
		{"14", "20250301", "20250301"},
	} {
		cell := onlyCell(t, formatted(test[0], test[1]))
		assert.Equal(t, test[2], string(cell.Shown()), test)
		assert.Equal(t, test[1], string(cell.Value), test)
		assert.Equal(t, sheet.Number, cell.Kind, test)
	}
}

func TestAFormatSaysThatANumberIsADate(t *testing.T) {
	t.Parallel()
	for _, test := range [][4]string{
		{"14", "45717", "2025-03-01 00:00:00", "2025-03-01"},
		{"31", "45717.5", "2025-03-01 12:00:00", "2025-03-01"},
		{"22", "45717.378472222219", "2025-03-01 09:05:00", "2025-03-01 09:05"},
		{`[$-F800]dddd\,\ mmmm\ dd\,\ yyyy`, "45717", "2025-03-01 00:00:00", "2025-03-01"},
		{`m"月"d"日";@`, "45717", "2025-03-01 00:00:00", "2025-03-01"},
		{`mmm`, "45717", "2025-03-01 00:00:00", "2025-03-01"},
		{`YYYY\-MM\-DD\ HH:MM:SS.000`, "45717", "2025-03-01 00:00:00", "2025-03-01 00:00:00"},
		{"14", "2025", "1905-07-17 00:00:00", "1905-07-17"},
		{"14", "1", "1900-01-01 00:00:00", "1900-01-01"},
		{`h:mm AM/PM`, "0.75", "18:00:00", "18:00"},
		{`[h]:mm`, "1.5", "36:00:00", "36:00"},
	} {
		cell := onlyCell(t, formatted(test[0], test[1]))
		want, got := test[2:], []string{string(cell.Value), string(cell.Shown())}
		assert.Equal(t, want, got, test)
		assert.Equal(t, sheet.Date, cell.Kind, test)
	}
	assertReads(t, formatted("14", "44255").with(indexPart, index(`date1904="1"`)).stored(t), "A1@2025-03-01 00:00:00")
}

func TestStylesThatAreCutOffRefuseTheWorkbook(t *testing.T) {
	t.Parallel()
	whole := formatted("yyyy", "45717")
	for length := range len(whole[stylesPart]) {
		assertRefused(t, whole.with(stylesPart, whole[stylesPart][:length]).stored(t), "styles cannot be read")
	}
}

func TestNumberFormatsAreLimitedByTheirLengthInAll(t *testing.T) {
	t.Parallel()
	formats := strings.Repeat(`<numFmt numFmtId="164" formatCode="`+strings.Repeat("x", 2000)+`"/>`, 600)
	workbook := formatted("0", "1").with(stylesPart, `<styleSheet><numFmts>`+formats+`</numFmts></styleSheet>`)
	assertRefused(t, workbook.stored(t), "1 MiB of number formats")
}

func FuzzNumberFormat(f *testing.F) {
	f.Add(`[>1]#,##0.00_);\(0%\);"-"??;@`, "-1.5")
	f.Add(`[h]:mm:ss.0`, "1e300")
	f.Fuzz(func(t *testing.T, format, value string) {
		requireSound(t, formatted(format, html.EscapeString(value)).stored(t), asText(""))
	})
}
