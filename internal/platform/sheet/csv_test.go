package sheet_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

func asText(encoding sheet.Encoding) sheet.Options {
	return sheet.Options{Name: "job.csv", Encoding: encoding, IsHeader: func(text []byte) bool {
		return string(text) == "id" || string(text) == "职位" || string(text) == "year"
	}}
}

func encoded(t *testing.T, in encoding.Encoding, text string) string {
	bytes, err := in.NewEncoder().String(text)
	require.NoError(t, err)
	return bytes
}

func TestTextGivesTheSameCellsHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	const clean = "id,职位\n1,\"a,b;c\td\r\n\"\"e\"\"\"\n2,仓管\n"
	gbk := encoded(t, simplifiedchinese.GBK, clean)
	for name, test := range map[string]struct {
		file     string
		encoding sheet.Encoding
	}{
		"clean":               {clean, ""},
		"a byte-order mark":   {"\ufeff" + clean, ""},
		"named UTF-8":         {clean, "UTF-8"},
		"UTF-16LE":            {encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), clean), ""},
		"UTF-16BE":            {encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean), ""},
		"UTF-16 with no mark": {encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), clean), "utf-16le"},
		"GBK":                 {gbk, "gbk"},
		"a mark over a name":  {"\ufeff" + clean, "gbk"},
		"GBK in a zip":        {files{"day/JOB.CSV": gbk, "__MACOSX/day/._JOB.CSV": "x"}.deflated(t), "GB2312"},
		"semicolons and CRLF": {"id;职位\r\n1;\"a,b;c\td\r\n\"\"e\"\"\"\r\n2;仓管\r\n", ""},
		"tabs and CR":         {"id\t职位\r1\t\"a,b;c\td\r\n\"\"e\"\"\"\r2\t仓管", ""},
		"padded and quoted":   {"\"id\" , \"职位\"\n 1, \"a,b;c\td\r\n\"\"e\"\"\" ,\n2\x00 ,\u3000仓管\n,,\n\n", ""},
	} {
		cells, err := readAs(test.file, asText(test.encoding))
		require.NoError(t, err, name)
		assert.Equal(t, []string{"A1=id", "B1=职位", "A2=1", "B2=a,b;c\td\r\n\"e\"", "A3=2", "B3=仓管"}, cells, name)
	}
}

func TestQuotesThatWereTypedStay(t *testing.T) {
	t.Parallel()
	cells, err := readAs(`"Go" engineer,27" screen,a "b" c,'d',"",'=1`, asText(""))
	require.NoError(t, err)
	assert.Equal(t, []string{`A1="Go" engineer`, `B1=27" screen`, `C1=a "b" c`, `D1='d'`, `F1==1`}, cells)
}

func TestBadTextIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", sheet.MaxCellBytes)
	for _, test := range []struct {
		file     string
		encoding sheet.Encoding
		why      string
	}{
		{encoded(t, simplifiedchinese.GBK, "id\n1\n仓管"), "", "past row 2: it is not in UTF-8 or UTF-16: name its encoding"},
		{"\ufeffid\n\xb2\xd6", "", "past row 1: it is not in UTF-8"},
		{"id\n\xb2\xd6", "utf-8", "past row 1: it is not in UTF-8"},
		{"id\n\xff\xff", "gbk", "past row 1: it is not in gbk"},
		{"i\x00d\x00", "", "--encoding utf-16le"},
		{"id\n\"a\n2\n", "", "past row 1: a quote in the next row is not closed"},
		{"id\n\"a\n2\n\"b\"\n", "", "past row 1: a quote in the next row is not closed"},
		{"id\n\"a\n" + long + long + long, "", "a quote in the next row is not closed"},
		{long + "x", "", "limit of 1 MiB"},
		{strings.Repeat(long+",", 17), "", "limit of 16 MiB"},
		{strings.Repeat(",", sheet.MaxColumns), "", "limit of 16384 columns"},
		{strings.Repeat("\n", sheet.MaxRows+1), "", "limit of 1048576 rows"},
		{"\xd0\xcf\x11\xe0", "", "old .xls"},
	} {
		_, err := readAs(test.file, asText(test.encoding))
		require.ErrorContains(t, err, test.why)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), test.why)
	}
}

func TestADamagedZipOfTextNeverGivesOtherData(t *testing.T) {
	t.Parallel()
	file := files{"job.csv": "id,year\n1,\"2\"\r"}.stored(t)
	for at := range len(file) {
		if cells, err := read(file[:at] + string([]byte{file[at] ^ 1}) + file[at+1:]); err == nil {
			require.Equal(t, []string{"A1=id", "B1=year", "A2=1", "B2=2"}, cells, "byte %d", at)
		}
	}
}

// table lists the header's number, how many rows are above it, and the number and the flaw of each row below.
func table(t *testing.T, file string) []string {
	rows, err := sheet.Open(strings.NewReader(file), asText(""))
	require.NoError(t, err)
	defer rows.Close()
	header, above, err := rows.Header()
	require.NoError(t, err)
	found := []string{fmt.Sprintf("header %d under %d", header.Number, len(above))}
	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		require.NoError(t, err)
		flaw, _, _ := strings.Cut(fmt.Sprint(row.Flaw), ":")
		found = append(found, strings.TrimSuffix(fmt.Sprint(row.Number, " ", flaw), " <nil>"))
	}
}

func TestTheHeaderIsTheRowWithTheMostKnownTexts(t *testing.T) {
	t.Parallel()
	for file, want := range map[string][]string{
		"a,b\n1,2\n": {"header 1 under 0", "2"},
		"sep=;\n职位\nJobs, March, all\n\nid;职位\n1;year\n":                                               {"header 5 under 3", "6"},
		"id,year\n1,2\n\ufeff\"id\",year\n3,4\n":                                                       {"header 1 under 0", "2", "4"},
		book(row(str("职位")) + row(str("id"), str("职位")) + row(str("1"), str("2"), str("3"))).stored(t): {"header 2 under 1", "3"},
	} {
		assert.Equal(t, want, table(t, file))
	}
	assert.Len(t, table(t, "id\n"+strings.Repeat("1\n", 120)), 121, "the rows that were read ahead join the rest")
}

func TestARowThatDoesNotFitItsHeaderIsFlawed(t *testing.T) {
	t.Parallel()
	const wide = " it has 3 cells and the header has 2"
	for file, want := range map[string][]string{
		"id,year\n1,2,000\n2,3\n3,4,\n": {"2" + wide, "3", "4" + wide},
		"id,year\n1,2,\n2,3,\n3,4,5\n":  {"2", "3", "4" + wide},
		"id,year\n1,2\n2":               {"2", "3 the file ends in the middle of this row"},
		"id,year\n1\n2":                 {"2", "3"},
		"id,year\n1,2\n2\n":             {"2", "3"},
		"id,year,\n1,2":                 {"2"},
	} {
		assert.Equal(t, want, table(t, file)[1:], file)
	}
}

func TestQuotesThatBackslashesEscape(t *testing.T) {
	t.Parallel()
	for file, want := range map[string][]string{
		`"say \"hi\" now",b`:              {`A1=say "hi" now`, "B1=b"},
		`"a \"b\", c \"d\"","27\""`:       {`A1=a "b", c "d"`, `B1=27"`},
		`"C:\","{\""a\"":1}","D:\" ,"\n"`: {`A1=C:\`, `B1={\"a\":1}`, `C1=D:\`, `D1=\n`},
		`"\"a\"\n","C:\\",b`:              {`A1!"a"\n`, `B1!C:\\`, "C1=b"},
		`"say "hi" now",b`:                {`A1!"say "hi" now"`, "B1=b"},
	} {
		cells, err := readAs(file, asText(""))
		require.NoError(t, err, file)
		assert.Equal(t, want, cells, file)
	}
}
