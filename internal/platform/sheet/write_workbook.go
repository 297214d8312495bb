package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/zip"

	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	prologue      = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas       = "http://schemas.openxmlformats.org/"
	relationsOpen = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	relationKinds = schemas + "officeDocument/2006/relationships"
	mediaTypes    = "application/vnd.openxmlformats-"
)

// zipEpoch is the time of every member of a zip. So the same rows give the same bytes, and a sync sees that they have not changed.
var zipEpoch = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

// workbookWriter streams one sheet. excelize does not suit: it cuts a cell at 32,767 characters, and replaces the characters that
// XML lacks.
type workbookWriter struct {
	book *zip.Writer
	out  *bufio.Writer
	rows int
}

func newWorkbookWriter(to io.Writer) (Writer, error) {
	w := &workbookWriter{book: zip.NewWriter(to)}
	for _, part := range [][2]string{
		{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
			`<Default Extension="rels" ContentType="` + mediaTypes + `package.relationships+xml"/>` +
			`<Override PartName="/xl/workbook.xml" ContentType="` + mediaTypes + `officedocument.spreadsheetml.sheet.main+xml"/>` +
			`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + mediaTypes + `officedocument.spreadsheetml.worksheet+xml"/></Types>`},
		{rootRelations, relationsOpen + `<Relationship Id="rId1" Type="` + relationKinds + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
		{"xl/workbook.xml", `<workbook xmlns="` + schemas + `spreadsheetml/2006/main" xmlns:r="` + relationKinds + `">` +
			`<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", relationsOpen +
			`<Relationship Id="rId1" Type="` + relationKinds + `/worksheet" Target="worksheets/sheet1.xml"/></Relationships>`},
		{"xl/worksheets/sheet1.xml", `<worksheet xmlns="` + schemas + `spreadsheetml/2006/main"><sheetData>`},
	} {
		member, err := w.book.CreateHeader(&zip.FileHeader{Name: part[0], Method: zip.Deflate, Modified: zipEpoch})
		if err != nil {
			return nil, err
		}
		if _, err := io.WriteString(member, prologue+part[1]); err != nil {
			return nil, err
		}
		w.out = bufio.NewWriterSize(member, windowBytes) // the sheet is the last
	}
	return w, nil
}

func (w *workbookWriter) Write(cells []Cell) error {
	if w.rows++; w.rows > MaxRows {
		return fault.Usage.New("a workbook holds up to %d rows: export to .csv, or to a folder", MaxRows)
	}
	number := strconv.Itoa(w.rows)
	row := append(w.out.AvailableBuffer(), `<row r="`+number+`">`...)
	for _, cell := range cells {
		row = append(row, `<c r="`+ColumnName(cell.Column)+number...)
		switch cell.Kind {
		case Number:
			row = append(appendEscaped(append(row, `"><v>`...), cell.Value), `</v></c>`...)
		case Bool:
			row = append(appendEscaped(append(row, `" t="b"><v>`...), cell.Value), `</v></c>`...)
		default:
			row = append(appendEscaped(append(row, `" t="inlineStr"><is><t xml:space="preserve">`...), cell.Value), `</t></is></c>`...)
		}
	}
	_, err := w.out.Write(append(row, `</row>`...))
	return err
}

func (w *workbookWriter) Close() error {
	_, err := w.out.WriteString(`</sheetData></worksheet>`)
	return errors.Join(err, w.out.Flush(), w.book.Close())
}

// appendEscaped is the reverse of appendText and unescape.
func appendEscaped(to, text []byte) []byte {
	for len(text) > 0 {
		r, width := utf8.DecodeRune(text)
		switch {
		case r == '<' || r == '>' || r == '&' || r == '\r':
			to = fmt.Appendf(to, "&#%d;", r)
		case r < ' ' && r != '\n' && r != '\t', r == 0xfffe, r == 0xffff, r == '_' && looksEscaped(text):
			to = fmt.Appendf(to, "_x%04X_", r)
		default:
			to = utf8.AppendRune(to, r)
		}
		text = text[width:]
	}
	return to
}

// looksEscaped reports whether text begins like _xHHHH_. It ignores the last underscore, which a following escape could supply.
func looksEscaped(text []byte) bool {
	const open = len("_xHHHH")
	return len(text) > open && text[1] == 'x' && len(bytes.Trim(text[2:open], "0123456789abcdefABCDEF")) == 0
}
