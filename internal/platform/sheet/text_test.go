package sheet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTextIsTheSameInEveryKindOfString(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ raw, want string }{
		"plain":                      {"仓库 keeper", "仓库 keeper"},
		"trimmed":                    {" \t\u3000a b\u00a0\n", "a b"},
		"trimmed after unescaping":   {"_x0020_a&#10;_x000d_", "a"},
		"escapes in either case":     {"a_x000d_\nb_x000D_c", "a\r\nb\rc"},
		"an escaped escape":          {"_x005f_x000d_", "_x000d_"},
		"not escapes":                {"max_x _x12_ _xzzzz_ __x0041_", "max_x _x12_ _xzzzz_ _A"},
		"an escaped surrogate pair":  {"_xd83d__xde00_", "😀"},
		"half a pair":                {"a_xd83d_", "a\ufffd"},
		"raw U+FFFE and controls":    {"a\ufffeb\x0bc", "a\ufffeb\x0bc"},
		"raw NULs":                   {"\x00 a\x00b", "ab"},
		"escaped NULs":               {"_x0000_ a_x0000_b", "ab"},
		"NULs by number":             {"a&#0;b&#x0;", "ab"},
		"entities":                   {"&lt;&amp;amp;&gt;&quot;&apos;&#20013;&#x6587;", `<&amp;>"'中文`},
		"numbers are Unicode":        {"a&#150;b&#x80;c", "a\u0096b\u0080c"},
		"a surrogate pair by number": {"&#55357;&#56832;", "😀"},
		"a bare ampersand":           {"?a=1&copy=2&reg;&#;&#x110000;&", "?a=1&copy=2&reg;&#;&#x110000;&"},
		"line ends":                  {"a\r\nb\rc&#13;d", "a\nb\nc\rd"},
		"CDATA and comments":         {"a<![CDATA[<b>&amp;]]><!-- <c> -->d", "a<b>&amp;d"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := `<t xml:space="preserve">` + test.raw + `</t>`
			file := book(row(str(test.raw), `<c t="inlineStr"><is>`+text+`</is></c>`, `<c t="s"><v>0</v></c>`), text)
			assertReads(t, file.stored(t), "A1="+test.want, "B1="+test.want, "C1="+test.want)
		})
	}
}

func TestRichTextIsJoinedWithoutItsPhoneticGuides(t *testing.T) {
	t.Parallel()
	const rich = "\n <r><rPr><b/><sz val=\"9\"/></rPr><t>東京 </t></r>\n <r><t/></r><rPh sb=\"0\"><t>とう</t></rPh><r><t>dock</t></r><phoneticPr/>"
	file := book(row(`<c t="inlineStr"><is>`+rich+`</is></c>`, `<c t="s"><v>1</v></c>`), "<t>other</t>", rich)
	assertReads(t, file.stored(t), "A1=東京 dock", "B1=東京 dock")
}

func TestTokensMaySpanTheLexersWindows(t *testing.T) {
	t.Parallel()
	var rows strings.Builder
	var want []string
	for i := 1; i <= 40; i++ {
		long := strings.Repeat("<长", i*i*20)
		rows.WriteString(row(str("<![CDATA["+long+"]]>"), "<!--"+long+"-->", str(strings.ReplaceAll(long, "<", "&lt;\x00"))))
		want = append(want, fmt.Sprintf("A%d=%s", i, long), fmt.Sprintf("B%d=%s", i, long))
	}
	assertReads(t, book(rows.String()).stored(t), want...)
}

func TestEscapesThatLibreOfficeLeftAsTextAreDecoded(t *testing.T) {
	t.Parallel()
	saved := book(row(str("_x005F_x000d_"))+row(str("a_x005F_x000d_&#10;b_x005F_x0041_ _x005F_x000b_")), "")
	assertReads(t, saved.stored(t), "A1=_x000d_", "A2=a_x000d_\nb_x0041_ _x000b_")
	byCalc := strings.Replace(index(""), "<workbookPr", `<fileVersion appName="Calc"/><workbookPr`, 1)
	assertReads(t, saved.with(indexPart, byCalc).stored(t), "A2=a\r\nb_x0041_")

	cells, err := readAs("\"a_x000d_\nb\"", asText(""))
	require.NoError(t, err)
	assert.Equal(t, []string{"A1=a\r\nb"}, cells)
}
