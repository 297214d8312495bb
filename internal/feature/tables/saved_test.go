package tables_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/models"
)

const cleanCSV = "职位自编号,职位,最低薪资,记录更新日期\n007,\"工程师, \"\"Go\"\"\",15000.5,2025-03-01 09:05:00\nb,厨师,,2025-03-02\n"

func (s *site) importFile(name string, content []byte, changes ...func(*archive.Import)) (*models.Run, error) {
	request := upload(content, nil)
	request.Name = name
	for _, change := range changes {
		change(&request)
	}
	return s.archives.Import(s.t.Context(), admin, request)
}

// values is all that the main tables say, less where it came from.
func (s *site) values() (all []string) {
	for _, kind := range record.Types() {
		all = append(all, s.lines(`select (to_jsonb(r) - 'create_datetime' - 'update_datetime' - 'uri')::text from `+kind.Name+` r`)...)
	}
	return all
}

func encoded(t *testing.T, in encoding.Encoding, text string) []byte {
	content, err := in.NewEncoder().Bytes([]byte(text))
	require.NoError(t, err)
	return content
}

func zipped(t *testing.T, members map[string][]byte) []byte {
	var content bytes.Buffer
	out := zip.NewWriter(&content)
	for name, member := range members {
		w, err := out.Create(name)
		require.NoError(t, err)
		_, err = w.Write(member)
		require.NoError(t, err)
	}
	require.NoError(t, out.Close())
	return content.Bytes()
}

// resaved is cleanCSV as a spreadsheet keeps it: under a title, with shared strings, numbers, serial dates and a formula.
func resaved(t *testing.T) []byte {
	book := excelize.NewFile()
	require.NoError(t, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
	for cell, row := range map[string][]any{
		"A1": {"三月的职位"},
		"B3": {" 记录更新日期 ", "最低薪资", "职位", "职位自编号"},
		"B4": {time.Date(2025, 3, 1, 9, 5, 0, 0, time.UTC), 15000.5, `工程师, "Go"`, "007"},
		"B6": {time.Date(2025, 3, 2, 0, 0, 0, 0, time.UTC), nil, "厨师", "b"},
	} {
		require.NoError(t, book.SetSheetRow("Sheet1", cell, &row))
	}
	require.NoError(t, book.SetCellFormula("Sheet1", "C4", "30001/2"))
	content, err := book.WriteToBuffer()
	require.NoError(t, err)
	return content.Bytes()
}

func TestEachSavedFormGivesTheSameRows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.await(s.importFile("clean.csv", []byte(cleanCSV)))
	want := s.values()
	require.Len(t, want, 2)

	tabbed := "职位自编号\t职位\t最低薪资\t记录更新日期\r\n007\t\"工程师, \"\"Go\"\"\"\t15,000.50\t2025/3/1 9:05\r\nb\t厨师\t\t2025年3月2日\r\n"
	for name, content := range map[string][]byte{
		"bom.CSV":       []byte("\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n")),
		"mac.csv":       []byte(strings.ReplaceAll(cleanCSV, "\n", "\r")),
		"titled.csv":    []byte("职位, 三月,,\n,,,\n" + strings.ReplaceAll(cleanCSV, "\n", "\n\n,,,\n")),
		"unicode.txt":   encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), tabbed),
		"big.csv":       encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), cleanCSV),
		"gbk.csv":       encoded(t, simplifiedchinese.GBK, cleanCSV),
		"semicolon.csv": []byte("sep=;\n Salary Min ;ID;name;publish_datetime\n15.000,5;007;工程师, \"Go\";2025.3.1 9:05\n;b;厨师;2025-03-02"),
		"book.XLSX":     resaved(t),
		"finder.zip":    zipped(t, map[string][]byte{"三月/": nil, "三月/job.xlsx": resaved(t), "__MACOSX/三月/._job.xlsx": []byte("fork")}),
		"text.ZIP":      zipped(t, map[string][]byte{"job.csv": []byte(cleanCSV)}),
	} {
		s.forget()
		run := s.await(s.importFile(name, content, func(i *archive.Import) { i.Encoding = map[string]sheet.Encoding{"gbk.csv": "gbk"}[name] }))
		assert.Empty(t, s.problems(run), name)
		assert.Equal(t, want, s.values(), name)
	}
}

func TestAnotherEncodingIsRefusedUntilItIsNamed(t *testing.T) {
	t.Parallel()
	s, content := newSite(t), encoded(t, simplifiedchinese.GBK, cleanCSV)
	_, err := s.importFile("jobs.csv", content)
	require.ErrorContains(t, err, "it is not in UTF-8 or UTF-16: name its encoding, as in --encoding gbk")

	late := append([]byte("id,name\n"+strings.Repeat("a,ascii\n", 100)+"b,"), encoded(t, simplifiedchinese.GBK, "厨师\n")...)
	assert.Regexp(t, "past row 101: it is not in UTF-8", s.problems(s.await(s.importFile("late.csv", late))))
	assert.Empty(t, s.jobs())

	s.await(s.importFile("late.csv", late, func(i *archive.Import) { i.Encoding = "GB18030" }))
	s.await(s.archives.Merge(t.Context(), admin, record.Hash(string(late)), nil))
	assert.Equal(t, []string{"a|ascii", "b|厨师"}, s.jobs())
	assert.Equal(t, []string{"merged"}, s.lines(`select state from sluice.archive`), "merging again keeps the encoding")
}

func TestARecordAboveTheHeaderIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.await(s.importFile("sorted.csv", []byte("a,cook,1\nid,name,year\nz,driver,2\n")))
	assert.Equal(t, []string{"row 1 is above the header in row 2, and was not read"}, s.lines(`select warning from sluice.archive`))
}

func TestAFileTooLargeForOneMessageIsStoredWhole(t *testing.T) {
	t.Parallel()
	s, padding := newSite(t), make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(padding)
	content := zipped(t, map[string][]byte{"job.csv": []byte(cleanCSV), "padding": padding})
	s.await(s.importFile("large.zip", content))
	assert.Len(t, s.jobs(), 2)
	assert.Equal(t, []string{record.Hash(string(content))}, s.lines(`select encode(sha256(content), 'hex') from sluice.file`))
}

func TestWhatIsNoRecordDoesNotPassForOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, test := range []struct {
		file, said string
		keys       []string
	}{
		{"职位自编号,职位,备注\nJob ID,name,note\na,cook,\n", "", []string{"a"}},
		{"id,name\na,cook\nname,id\ndriver,b\n", "row 3 is another header, with other columns than row 1", nil},
		{"id,name,year\na,cook,1\n备注,id,name\nx,b,driver\n", "row 3 is another header", nil},
		{"id,name,year\na,name,1\nid,cook,2\n", "", []string{"a", "id"}},
		{"id,name,year\na,cook,1\n合计：,,1\n", `"合计：": a row of totals`, []string{"a"}},
		{"公司,法人,社保人数\nTotal,Ada,1\nGrand Total,,1\n", "row 3.*a row of totals", []string{"Total"}},
		{"id,name\na\nb,cook\nc\n", "row 4 has only a key", []string{"a", "b", "c"}},
		{"id,name\na,cook\n---\nb,driver\n(2 rows)\n", "rejected 2 rows.*row 3.*a note, not a record", []string{"a", "b"}},
		{"公司,法人\nQuay Ltd\nDock,Ada\nSource: HR\n", "row 4.*a note, not a record", []string{"Quay Ltd", "Dock"}},
		{"```csv\nid,name\na,cook\n```\n", "", []string{"a"}},
		{"Here it is:\n~~~\nid,name\na,\"```\n```\"\n~~~\nSure,thing\n", "row 6.*outside the Markdown fence", []string{"a"}},
	} {
		s.forget()
		said := append(s.problems(s.await(s.importFile("file.csv", []byte(test.file)))), s.lines(`select warning from sluice.archive where warning <> ''`)...)
		assert.Regexp(t, cmp.Or(test.said, "^$"), strings.Join(said, "; "), test.file)
		assert.ElementsMatch(t, test.keys, s.lines(`select id from job union all select name from company`), test.file)
	}
}

func TestATableOnALaterSheetIsPointedOut(t *testing.T) {
	t.Parallel()
	book := excelize.NewFile()
	_, err := book.NewSheet("Jobs")
	require.NoError(t, errors.Join(err, book.SetCellStr("Sheet1", "A1", "Notes"), book.SetSheetRow("Jobs", "A1", &[]string{"id", "name"}),
		book.SetSheetRow("Jobs", "A2", &[]string{"a", "cook"})))
	content, err := book.WriteToBuffer()
	require.NoError(t, err)
	_, err = newSite(t).importFile("book.xlsx", content.Bytes())
	require.ErrorContains(t, err, `the sheet "Sheet1" has no known header: name one that holds records with --sheet: "Jobs"`)
}
