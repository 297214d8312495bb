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

const sharedCell = `<c t="s"><v>0</v></c>`

// drain returns how many rows a file gives, and the error that ends them.
func drain(t *testing.T, file string) (count int, err error) {
	for rows := open(t, file); ; count++ {
		if _, err := rows.Next(); err != nil {
			return count, err
		}
	}
}

func repeating(rows string) files {
	return book(rows, "<t>"+strings.Repeat("x", sheet.MaxCellBytes)+"</t>")
}

func TestASmallFileThatRepeatsATextIsRefusedEarly(t *testing.T) {
	t.Parallel()
	merged := repeating(row(sharedCell) + strings.Repeat(row("<c/>", str("a")), 1100))
	merged[sheetPart] = strings.Replace(merged[sheetPart], "</sheetData>", `</sheetData><mergeCell ref="A1:A1101"/>`, 1)
	formatted := book(strings.Repeat(row(strings.Repeat(`<c s="0"><v>1</v></c>`, 1000)), 1100)).
		with(relationPart, relations("worksheet", "worksheets/sheet1.xml", "styles", "styles.xml")).
		with("xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="0&quot;`+strings.Repeat("x", 1000)+
			`&quot;"/></numFmts><cellXfs><xf numFmtId="164"/></cellXfs></styleSheet>`)
	for name, file := range map[string]files{
		"a shared text": repeating(strings.Repeat(row(sharedCell), 1100)), "a merged cell": merged, "a number format": formatted,
	} {
		count, err := drain(t, file.deflated(t))
		require.ErrorContains(t, err, "over the limit of 200 times its size", name)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), name)
		assert.Less(t, count, 50, name)
	}
}

func TestUnderAGibibyteATextMayRepeatFreely(t *testing.T) {
	t.Parallel()
	count, err := drain(t, repeating(strings.Repeat(row(sharedCell), 100)).deflated(t))
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, 100, count)
}

func TestASharedTextCountsEachTimeItIsUsed(t *testing.T) {
	t.Parallel()
	const fit = sheet.MaxInflatedBytes / sheet.MaxCellBytes
	large := repeating(strings.Repeat(row(sharedCell), fit+1)).with("picture", strings.Repeat("x", sheet.MaxInflatedBytes/200))
	count, err := drain(t, large.stored(t))
	require.ErrorContains(t, err, "limit of 4 GiB")
	assert.Equal(t, fit, count)
}
