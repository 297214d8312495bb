package sheet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestAPlainCellReadsAsItDoesThroughTheLexer(t *testing.T) {
	t.Parallel()
	read := func(cells string) (all string) {
		rows, err := sheet.Open(strings.NewReader(book("").with(sheetPart, "<worksheet><row>"+cells+"</row></worksheet>").
			with(sharedPart, `<sst><si><t>shared</t></si></sst>`).stored(t)), asText(""))
		require.NoError(t, err)
		defer rows.Close()
		row, err := rows.Next()
		return fmt.Sprint(row.Cells, err)
	}
	attributes := rapid.SliceOfN(rapid.SampledFrom([]string{
		` r="B1"`, ` r="AA1"`, ` t="str"`, ` t="s"`, ` t="b"`, ` t='e'`, ` s="1"`, ` x:t="n"`, ` xml:space="preserve"`, ` cm="a>b"`,
	}), 0, 5)
	texts := rapid.SliceOfN(rapid.SampledFrom([]string{"0", " ", "客", "&amp;", "&#13;", "\r\n", "_x000d_", ">", `"`, "<![CDATA[a]]>", strings.Repeat("x", 40_000)}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		var cells string
		for range rapid.IntRange(1, 4).Draw(t, "cells") {
			cells += "<c" + strings.Join(attributes.Draw(t, "attributes"), "") + "><v" + rapid.SampledFrom([]string{"", ` xml:space="preserve"`}).Draw(t, "v") + ">" +
				strings.Join(texts.Draw(t, "text"), "") + "</v></c>"
		}
		require.Equal(t, read(strings.ReplaceAll(cells, "</c>", "</c >")), read(cells))
	})
}
