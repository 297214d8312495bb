package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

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
