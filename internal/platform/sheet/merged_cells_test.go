package sheet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/sheet"
)

// after adds elements after a workbook's rows.
func (f files) after(trailer string) files {
	return f.with(sheetPart, strings.Replace(f[sheetPart], "</sheetData>", "</sheetData>"+trailer, 1))
}

func (f files) merging(ranges ...string) files {
	return f.after(`<x:mergeCells><x:mergeCell ref="` + strings.Join(ranges, `"/><x:mergeCell ref="`) + `"/></x:mergeCells>`)
}

func TestAMergedCellHasItsValueInEachOfItsRows(t *testing.T) {
	t.Parallel()
	rows := row(str("a"), str("b")) + row(str("c"), str("hidden"), str("d")) + row(`<c/>`) + row(str("e"))
	assertReads(t, book(rows).merging("B1:B4").stored(t), "A1=a", "B1=b", "A2=c", "B2=b", "C2=d", "A4=e", "B4=b")
	assertReads(t, book(rows).merging("C1:C2", "A2:A3", "A1:B1", "A1:B1").stored(t), "A1=a", "A2=c", "B2=hidden", "A4=e")
	assertReads(t, book(rows).merging("A1:C2").stored(t), "A1=a", "A4=e")
	assertRefused(t, book(rows).merging("A1:B2", "B2:C2").stored(t), "two merged cells overlap at B2")

	first, err := open(t, book(rows).merging("A1:C1").stored(t)).Next()
	require.NoError(t, err)
	assert.Equal(t, []sheet.Cell{{Span: 2, Value: []byte("a")}}, first.Cells)
}

func TestMergedCellsAreFoundPastManyRowsAndNotInTheirText(t *testing.T) {
	t.Parallel()
	filler := strings.Repeat("x", 200_000)
	rows := row(str("a"), str("b")) + strings.Repeat(row(str(filler[:1000])), 300) +
		row(str(`<![CDATA[`+filler+`<mergeCell ref="A1:A9"/>`+filler+`]]>`)) + row(str("z"))
	cells, err := read(book(rows).merging("B1:B303").deflated(t))
	require.NoError(t, err)
	require.Len(t, cells, 2*303)
	assert.Equal(t, []string{"A303=z", "B303=b"}, cells[len(cells)-2:])
}

func TestAHeaderOfTwoMergedRowsIsOneHeader(t *testing.T) {
	t.Parallel()
	rows := row(str("id"), str("about"), str("more")) + row(`<c/>`, str("职位"), str("year")) + row(str("1"), str("cook"))
	assert.Equal(t, []string{"header 2 under 0", "3"}, table(t, book(rows).merging("A1:A2").stored(t)))
}

func TestAFormulaThatWasNotCalculatedHasNoValue(t *testing.T) {
	t.Parallel()
	const none = "!a formula without a saved value"
	plain := book(row(`<c><f t="array" ref="A1:A2">B1:B2</f><v>0</v></c>`, `<c><v>1</v></c>`) + row(`<c><v>0</v></c>`, `<c><v>2</v></c>`))
	calculation := func(attributes string) files {
		return plain.with(indexPart, strings.Replace(index(""), "</sheets>", "</sheets><calcPr "+attributes+"/>", 1))
	}
	for _, workbook := range []files{calculation(`fullCalcOnLoad="1"`), calculation(`calcCompleted="0"`), plain.after(`<sheetCalcPr fullCalcOnLoad="true"/>`)} {
		assertReads(t, workbook.stored(t), "A1"+none, "B1#1", "A2"+none, "B2#2")
	}
	assertReads(t, calculation(`calcId="191029" fullCalcOnLoad="0"`).stored(t), "A1#0", "B1#1", "A2#0", "B2#2")
}
