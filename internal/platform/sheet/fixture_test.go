package sheet_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

const (
	sheetPart    = "xl/worksheets/sheet1.xml"
	sharedPart   = "xl/sharedStrings.xml"
	indexPart    = "xl/workbook.xml"
	relationPart = "xl/_rels/workbook.xml.rels"
)

var asWorkbook = sheet.Options{Name: "job.XLSX"}

// files are the members of a zip, by name.
type files map[string]string

// book is a workbook of those <row> elements, and of shared texts given as what each <si> holds.
func book(rows string, shared ...string) files {
	table := ""
	for _, text := range shared {
		table += "<si>" + text + "</si>"
	}
	return files{
		"_rels/.rels": relations("officeDocument", indexPart),
		indexPart:     index(""),
		relationPart:  relations("worksheet", "worksheets/sheet1.xml", "sharedStrings", "sharedStrings.xml"),
		sheetPart:     `<?xml version="1.0"?>` + "\r\n<worksheet><sheetData>" + rows + "</sheetData></worksheet>",
		sharedPart:    "<sst>" + table + "</sst>",
	}
}

func index(properties string) string {
	return `<workbook xmlns:r="r"><workbookPr ` + properties + `/><sheets><sheet sheetId="7" r:id="rId0"/></sheets></workbook>`
}

// relations takes pairs of a type and a target, and numbers them from rId0.
func relations(pairs ...string) string {
	list := ""
	for i := 0; i < len(pairs); i += 2 {
		list += fmt.Sprintf(`<Relationship Id="rId%d" Type="relationships/%s" Target="%s"/>`, i/2, pairs[i], pairs[i+1])
	}
	return "<Relationships>" + list + "</Relationships>"
}

func str(text string) string { return `<c t="str"><v>` + text + `</v></c>` }

func row(cells ...string) string { return "<row>" + strings.Join(cells, "") + "</row>" }

func (f files) with(name, content string) files {
	changed := maps.Clone(f)
	changed[name] = content
	return changed
}

func (f files) without(name string) files {
	changed := maps.Clone(f)
	delete(changed, name)
	return changed
}

func (f files) stored(t *testing.T) string   { return f.zip(t, zip.Store) }
func (f files) deflated(t *testing.T) string { return f.zip(t, zip.Deflate) }

func (f files) zip(t *testing.T, method uint16) string {
	var content strings.Builder
	archive := zip.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		require.NoError(t, err)
		_, err = io.WriteString(member, f[name])
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return content.String()
}

// claiming is a zip of one member with no content, whatever its header says.
func claiming(t *testing.T, header zip.FileHeader) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	_, err := archive.CreateRaw(&header)
	require.NoError(t, errors.Join(err, archive.Close()))
	return content.String()
}

func open(t *testing.T, file string) *sheet.Reader {
	t.Helper()
	rows, err := sheet.Open(strings.NewReader(file), asWorkbook)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rows.Close()) })
	return rows
}

// read lists a file's cells, as A1=text, A1#number, A1?flag, A1@date or A1!problem.
func read(file string) ([]string, error) { return readAs(file, asWorkbook) }

func readAs(file string, options sheet.Options) ([]string, error) {
	rows, err := sheet.Open(strings.NewReader(file), options)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	marks := map[sheet.Kind]string{sheet.Text: "=", sheet.Number: "#", sheet.Bool: "?", sheet.Problem: "!", sheet.Date: "@"}
	var cells []string
	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return cells, nil
		} else if err != nil {
			return nil, err
		}
		for _, cell := range row.Cells {
			cells = append(cells, fmt.Sprintf("%s%d%s%s", sheet.ColumnName(cell.Column), row.Number, marks[cell.Kind], cell.Value))
		}
	}
}

func assertReads(t *testing.T, file string, want ...string) {
	t.Helper()
	cells, err := read(file)
	require.NoError(t, err)
	assert.Equal(t, want, cells)
}

func assertRefused(t *testing.T, file, why string) {
	t.Helper()
	_, err := read(file)
	require.ErrorContains(t, err, why)
	assert.Equal(t, fault.Invalid, fault.KindOf(err))
	assert.NotErrorIs(t, err, io.EOF, "a caller would take it for the end of the rows")
}
