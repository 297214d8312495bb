package sheet_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

func TestCellsKeepTheirPlaceAndKind(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		rows string
		want []string
	}{
		"no rows": {"", nil},
		"left-out cells and rows": {
			`<row r="2"><c r="B2"><v>1</v></c><c r="AA2"><v>2</v></c><c><v>3</v></c></row><row r="9"><c><v>4</v></c></row>`,
			[]string{"B2#1", "AA2#2", "AB2#3", "A9#4"},
		},
		"blank cells and rows": {
			`<row/><row><c s="1"/></row>` + row(`<c/>`, `<c><v/></c>`, str(" \x00"), `<c t="s"><v>0</v></c>`, `<c t="s"/>`, str("x")),
			[]string{"F3=x"},
		},
		"kinds": {
			row(`<c t="n"><v>1.5E-3</v></c>`, `<c t='b'><v>0</v></c>`, `<c t="e"><v>#N/A</v></c>`, `<c t="d"><v>2025-03-01</v></c>`),
			[]string{"A1#1.5E-3", "B1?0", "C1!#N/A", "D1=2025-03-01"},
		},
		"formulas with values": {
			row(`<c><f>1+1</f><v>2</v></c>`, `<c t="str"><f>""</f><v></v></c>`, `<c><f t="shared" si="0"/><v>3</v></c>`),
			[]string{"A1#2", "C1#3"},
		},
		"formulas without": {
			row(`<c><f>1+1</f><v/></c>`, `<c t="str"><f>A1</f></c>`),
			[]string{"A1!a formula without a saved value", "B1!a formula without a saved value"},
		},
		"prefixes and white space": {
			"<x:row\n r = \"3\" >\n <x:c r=\"C3\" t=\"str\">\n <x:v>a</x:v >\n </x:c>\n</x:row>", []string{"C3=a"},
		},
		"rows after U+FFFE": {row(str("\ufffe")) + row(str("b")), []string{"A1=\ufffe", "A2=b"}},
		"the last row":      {`<row r="1048576"><c r="CV1048576"><v>1</v></c></row>`, []string{"CV1048576#1"}},
		"the last column":   {row(`<c r="XFD1"><v>1</v></c>`), []string{"XFD1#1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertReads(t, book(test.rows, "<t> </t>").stored(t), test.want...)
		})
	}
}

func TestMalformedAndOversizedSheetsAreRefused(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("x", sheet.MaxCellBytes)
	for name, test := range map[string]struct{ rows, why string }{
		"rows out of order":  {`<row r="2"/><row r="2"/>`, "past row 2: its rows are out of order"},
		"cells out of order": {row(`<c r="B1"/><c r="A1"/>`), "cells of a row are out of order"},
		"an unclosed row":    {"<row>" + str("a") + row(str("b")), "cut off"},
		"an unclosed cell":   {row("<c><v>1</v>", str("b")), "cut off"},
		"a missing text":     {row(`<c t="s"><v>1</v></c>`), "a text that the workbook lacks"},
		"too many rows":      {`<row r="1048577"/>`, "limit of 1048576 rows"},
		"too many columns":   {row(`<c r="XFE1"/>`), "limit of 16384 columns"},
		"too many cells":     {row(`<c r="XFD1"/>`) + `<row r="99999"/>`, "limit of 500000000 cells"},
		"an endless column":  {row(`<c r="` + strings.Repeat("Z", 30) + `1"/>`), "limit of 16384 columns"},
		"a long cell":        {row(str(longest + "x")), "limit of 1 MiB"},
		"an endless cell":    {row(str(strings.Repeat(longest, 20))), "limit of 1 MiB"},
		"a long row":         {row(strings.Repeat(str(longest), 17)), "limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertRefused(t, book(test.rows, "<t>a</t>").stored(t), test.why)
		})
	}
}

func TestTheCellLimitCountsTextNotEscapes(t *testing.T) {
	t.Parallel()
	file := book(row(str(strings.Repeat("&amp;", sheet.MaxCellBytes))))
	assertReads(t, file.stored(t), "A1="+strings.Repeat("&", sheet.MaxCellBytes))
}

func TestASheetCutOffAnywhereIsAnError(t *testing.T) {
	t.Parallel()
	whole := book(`<row r="1"><c r="A1" t="s"><v>0</v></c><c/></row><!-- <row> --><row/>`+
		row(str("中&amp;<![CDATA[</worksheet>]]>"), `<c t="s"><v>1</v></c>`), "<t>a</t>", "<r><t>b</t></r><r><t>c</t></r>")
	assertReads(t, whole.stored(t), "A1=a", "A3=中&</worksheet>", "B3=bc")
	for part, content := range whole {
		for length := range len(strings.TrimSuffix(content, "</sst>")) { // by which tag every text is whole
			_, err := read(whole.with(part, content[:length]).stored(t))
			require.Equal(t, fault.Invalid, fault.KindOf(err), "%s as %q: %v", part, content[:length], err)
			require.NotErrorIs(t, err, io.EOF)
		}
	}
}

func TestAnErrorIsNeverFollowedByACleanEnd(t *testing.T) {
	t.Parallel()
	rows := open(t, book(`<row r="2"/><row r="1"/>`).stored(t))
	for range 3 {
		_, err := rows.Next()
		require.ErrorContains(t, err, "out of order")
	}
	rows = open(t, book("").stored(t))
	for range 3 {
		_, err := rows.Next()
		assert.Equal(t, io.EOF, err)
	}
}
