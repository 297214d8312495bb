// Package sample makes up repositories in the archive format, for the demo, the drill and the tests.
package sample

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/xuri/excelize/v2"

	"github.com/sluice/sluice/internal/feature/tables/record"
)

// Row is a row of a file, by the names of its type's columns.
type Row map[string]string

// Workbook returns an .xlsx file of the rows, under the headers that real files have.
func Workbook(t *record.Type, rows ...Row) ([]byte, error) {
	book := excelize.NewFile()
	defer book.Close()
	stream, err := book.NewStreamWriter("Sheet1")
	if err != nil {
		return nil, err
	}
	header := Row{}
	for _, column := range t.Columns {
		header[column.Name] = column.Label()
	}
	for i, row := range append([]Row{header}, rows...) {
		cells := make([]any, len(t.Columns))
		for j, column := range t.Columns {
			if value := row[column.Name]; value != "" {
				cells[j] = value
			}
		}
		first, err := excelize.CoordinatesToCellName(1, i+1)
		if err = errors.Join(err, stream.SetRow(first, cells)); err != nil {
			return nil, err
		}
	}
	if err := stream.Flush(); err != nil {
		return nil, err
	}
	content, err := book.WriteToBuffer()
	if err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Archive returns a zip that holds the rows' workbook. The same rows give the same bytes.
func Archive(t *record.Type, rows ...Row) ([]byte, error) {
	workbook, err := Workbook(t, rows...)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: t.Name + ".xlsx", Method: zip.Store})
	if err != nil {
		return nil, err
	}
	_, err = entry.Write(workbook)
	err = errors.Join(err, archive.Close())
	return content.Bytes(), err
}

// Repository is archives by their paths, such as 2025/03-01/job.zip.
type Repository map[string][]byte

// Write puts the archives in a folder.
func (r Repository) Write(dir string) error {
	for path, content := range r {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
