package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/zip"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Format is a kind of file that can be written, and its extension.
type Format string

// The formats.
const (
	CSV      Format = "csv"
	Workbook Format = "xlsx"
	Archive  Format = "zip" // a workbook in a zip, as repositories hold it
)

// Formats lists the formats that can be written.
func Formats() []Format { return []Format{CSV, Workbook, Archive} }

// FormatOf returns the format that a file's extension names.
func FormatOf(name string) (Format, bool) {
	format := Format(strings.TrimPrefix(extension(name), "."))
	return format, slices.Contains(Formats(), format)
}

// MediaType returns the format's Content-Type.
func (f Format) MediaType() string {
	return map[Format]string{
		CSV: "text/csv; charset=utf-8", Workbook: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", Archive: "application/zip",
	}[f]
}

// Writer writes a table, so that Open reads the same cells and no spreadsheet runs one as a formula.
type Writer interface {
	// Write adds a row, whose cells are in the order of their columns.
	Write(cells []Cell) error
	// Close ends the file.
	Close() error
}

// NewWriter starts a table of that name with its header.
func NewWriter(to io.Writer, format Format, name string, header []string) (w Writer, err error) {
	switch format {
	case CSV:
		w = newCSVWriter(to, len(header))
	case Workbook:
		w, err = newWorkbookWriter(to)
	case Archive:
		w, err = newArchiveWriter(to, name)
	default:
		err = fault.Usage.New("%q is not a format: choose csv, xlsx or zip", string(format))
	}
	if err != nil {
		return nil, err
	}
	cells := make([]Cell, len(header))
	for i, text := range header {
		cells[i] = Cell{Column: i, Value: []byte(text)}
	}
	return w, w.Write(cells)
}

type csvWriter struct {
	out   *bufio.Writer
	width int
}

func newCSVWriter(to io.Writer, width int) csvWriter {
	w := csvWriter{bufio.NewWriter(to), width}
	_, _ = w.out.WriteString("\ufeff") // without it, Excel takes the machine's own encoding
	return w
}

func (w csvWriter) Write(cells []Cell) error {
	line, column := w.out.AvailableBuffer(), 0
	for _, cell := range cells {
		line, column = append(line, strings.Repeat(",", cell.Column-column)...), cell.Column
		value := guardLeftovers(cell.Value)
		if cell.Kind == Text && isFormula(value) {
			value = append([]byte("'"), value...)
		}
		if bytes.ContainsAny(value, "\",;\t\r\n") { // a spreadsheet may be set to split at any of them
			value = fmt.Appendf(nil, `"%s"`, bytes.ReplaceAll(value, []byte(`"`), []byte(`""`)))
		}
		line = append(line, value...)
	}
	_, err := w.out.Write(append(line, strings.Repeat(",", w.width-1-column)+"\r\n"...))
	return err
}

func (w csvWriter) Close() error { return w.out.Flush() }

type archiveWriter struct {
	Writer
	outer *zip.Writer
}

func newArchiveWriter(to io.Writer, name string) (Writer, error) {
	outer := zip.NewWriter(to)
	member, err := outer.CreateHeader(&zip.FileHeader{Name: name + ".xlsx", Method: zip.Deflate, Modified: zipEpoch})
	if err != nil {
		return nil, err
	}
	inner, err := newWorkbookWriter(member)
	return archiveWriter{inner, outer}, err
}

func (w archiveWriter) Close() error { return errors.Join(w.Writer.Close(), w.outer.Close()) }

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
