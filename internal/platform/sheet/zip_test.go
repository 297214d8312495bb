package sheet_test

import (
	"archive/zip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

func TestTheFirstSheetIsFound(t *testing.T) {
	t.Parallel()
	plain := book(row(str("a")))
	workbook := plain.deflated(t)
	moved := plain.with(sheetPart, book(row(str("decoy")))[sheetPart])
	for name, file := range map[string]string{
		"a bare workbook": workbook,
		"in a zip":        files{"job.xlsx": workbook}.deflated(t),
		"among litter": files{
			"day/JOB.XLSX": workbook, "__MACOSX/day/._JOB.XLSX": "x", "day/~$JOB.XLSX": "x", "notes.txt": "x",
		}.stored(t),
		"too big for memory":    files{"job.xlsx": plain.with("padding", strings.Repeat("x", 33<<20)).stored(t)}.stored(t),
		"by its relation":       moved.with("data/9.xml", plain[sheetPart]).with(relationPart, relations("worksheet", "/data/9.xml")).stored(t),
		"in any case and slash": plain.without(sheetPart).with(`XL\Worksheets\Sheet1.xml`, plain[sheetPart]).stored(t),
		"with no use for texts": plain.without(sharedPart).stored(t),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertReads(t, file, "A1=a")
		})
	}
}

func TestAnotherProgramsWorkbookIsRead(t *testing.T) {
	t.Parallel()
	written := excelize.NewFile()
	defer written.Close()
	_, err := written.NewSheet("data")
	require.NoError(t, err)
	require.NoError(t, written.SetCellStr("Sheet1", "A1", "decoy"))
	require.NoError(t, written.MoveSheet("data", "Sheet1"))
	require.NoError(t, written.SetSheetRow("data", "B2", &[]any{"a\r\n<b>", 1.25, true, nil, "c"}))
	require.NoError(t, written.SetCellRichText("data", "A3", []excelize.RichTextRun{{Text: "d ", Font: &excelize.Font{Bold: true}}, {Text: "e"}}))
	content, err := written.WriteToBuffer()
	require.NoError(t, err)
	assertReads(t, content.String(), "B2=a\r\n<b>", "C2#1.25", "D2?1", "F2=c", "A3=d e")
}

func TestTheDateSystemIsTheWorkbooks(t *testing.T) {
	t.Parallel()
	for properties, want := range map[string]bool{``: false, `date1904="false"`: false, `date1904="1"`: true, `date1904="true"`: true} {
		assert.Equal(t, want, open(t, book("").with(indexPart, index(properties)).stored(t)).Date1904, properties)
	}
}

func TestWhatIsNoWorkbookIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	plain := book(row(`<c t="s"><v>0</v></c>`), "<t>a</t>")
	workbook := plain.stored(t)
	for why, file := range map[string]string{
		"the file is empty":                "",
		"not a zip or an .xlsx":            "<html>Not Found</html>",
		"Git LFS pointer":                  "version https://git-lfs.example/spec/v1\n",
		"old .xls":                         "\xd0\xcf\x11\xe0\xa1\xb1",
		"the file is a corrupt":            workbook[:len(workbook)/2],
		"job.xlsx is a corrupt":            files{"job.xlsx": workbook[:len(workbook)/2]}.deflated(t),
		"job.xlsx is empty":                files{"job.xlsx": ""}.stored(t),
		"holds no .xlsx":                   files{"job.pdf": "a"}.stored(t),
		"2 tables (a.xlsx, b.csv)":         files{"a.xlsx": workbook, "b.csv": "a"}.stored(t),
		"an OpenDocument":                  files{"content.xml": "a"}.stored(t),
		"200 times its size":               claiming(t, zip.FileHeader{Name: "job.csv", UncompressedSize64: 3 << 30}),
		"job.xlsx inflates to 10737418240": files{"job.xlsx": claiming(t, zip.FileHeader{Name: sheetPart, UncompressedSize64: 10 << 30})}.deflated(t),
		"1000000 rows of 1000 columns":     plain.with(sheetPart, `<worksheet><dimension ref="A1:ALL1000000"/></worksheet>`).stored(t),
		"job.xlsx is encrypted":            claiming(t, zip.FileHeader{Name: "job.xlsx", Flags: 1}),
		"job.xlsx is damaged":              claiming(t, zip.FileHeader{Name: "job.xlsx", Method: 77}),
		"job.xlsx is corrupt in the zip":   claiming(t, zip.FileHeader{Name: "job.xlsx", UncompressedSize64: 40 << 20}),
		"over the limit of 4 GiB":          claiming(t, zip.FileHeader{Name: "job.xlsx", UncompressedSize64: sheet.MaxInflatedBytes + 1}),
		"save it as one":                   plain.with("_rels/.rels", relations("officeDocument", "xl/workbook.bin")).stored(t),
		"has no sheet":                     plain.with(indexPart, "<document/>").stored(t),
		"has no sheet of cells":            plain.with(relationPart, relations("chartsheet", "chart.xml")).stored(t),
		"lacks its part " + sheetPart:      plain.without(sheetPart).stored(t),
		"a text that the workbook lacks":   plain.without(sharedPart).stored(t),
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			assertRefused(t, file, why)
		})
	}
}

func TestADamagedZipNeverGivesOtherData(t *testing.T) {
	t.Parallel()
	whole := book(row(str("a"), `<c t="s"><v>0</v></c>`)+row(`<c><v>12</v></c>`), "<t>b</t>").with(indexPart, index(`date1904="1"`))
	for name, file := range map[string]string{
		"stored":   whole.stored(t),
		"deflated": whole.deflated(t),
		"nested":   files{"job.xlsx": whole.deflated(t)}.deflated(t),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for at := range len(file) {
				assertRefused(t, file[:at], "")
				flipped := file[:at] + string([]byte{file[at] ^ 1}) + file[at+1:]
				if cells, err := read(flipped); err != nil {
					require.Equal(t, fault.Invalid, fault.KindOf(err), "byte %d: %v", at, err)
				} else {
					require.Equal(t, []string{"A1=a", "B1=b", "A2#12"}, cells, "byte %d", at)
					require.True(t, open(t, flipped).Date1904, "byte %d", at)
				}
			}
		})
	}
}
