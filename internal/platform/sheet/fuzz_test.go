package sheet_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// requireSound reads any bytes to their end, or to an error that blames the file.
func requireSound(t *testing.T, file string, options sheet.Options) {
	rows, err := sheet.Open(strings.NewReader(file), options)
	if err == nil {
		defer rows.Close()
		_, _, err = rows.Header()
	}
	for last := 0; err == nil; {
		var row sheet.Row
		if row, err = rows.Next(); err != nil {
			break
		}
		require.Greater(t, row.Number, last)
		require.NotEmpty(t, row.Cells)
		last = row.Number
		for _, cell := range row.Cells {
			require.NotEmpty(t, cell.Value)
			require.NotEmpty(t, cell.Shown())
			require.Equal(t, bytes.TrimSpace(cell.Value), cell.Value)
			require.NotContains(t, string(cell.Value), "\x00")
		}
	}
	if !errors.Is(err, io.EOF) {
		require.Equal(t, fault.Invalid, fault.KindOf(err), err)
	}
}

func FuzzDelimited(f *testing.F) {
	for _, file := range []string{
		"title\nid,职位\n1,\"a\"\"\r\n\" ,\n\"b\" c,'=1", "\xff\xfei\x00d\x00\t\x00", "id;year\r1;\xb2\xd6", "PK\x05\x06" + strings.Repeat("\x00", 18),
	} {
		f.Add(file, false)
	}
	f.Fuzz(func(t *testing.T, file string, named bool) {
		requireSound(t, file, asText(map[bool]sheet.Encoding{true: "gbk"}[named]))
	})
}

func FuzzWorkbook(f *testing.F) {
	f.Add(`<worksheet><dimension ref="A1:B3"/><row r="1"><c r="A1" t="s"><v>0</v></c></row><!-- c --><row><c><f>1</f><v>2</v></c>`+
		`<c t="inlineStr"><is><t>a_x000d_&amp;&#20013;<![CDATA[b]]></t></is></c><c t="s"><v>1</v></c></row></worksheet>`,
		`<sst><si><t>id</t></si><si><r><t>a</t></r><rPh><t>b</t></rPh></si></sst>`)
	f.Fuzz(func(t *testing.T, rows, shared string) {
		requireSound(t, book("").with(sheetPart, rows).with(sharedPart, shared).stored(t), asText(""))
	})
}
