package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"iter"

	"github.com/sluice/sluice/internal/platform/paging"
)

// ShowList prints a list that is read page by page. read returns the page that request asks for when it is called.
func ShowList[T paging.Cursored](a *App, noun string, request *paging.Request, read func() ([]T, error), draw func(*Page, []T)) error {
	return ShowRows(a, noun, request.Limit, paging.Rows(request, read), draw)
}

// showTable is ShowList for a table that has one row for each item.
func showTable[T paging.Cursored](a *App, noun string, request *paging.Request, read func() ([]T, error), header string, row func(T) []any) error {
	return ShowList(a, noun, request, read, func(p *Page, items []T) { p.Table(header, rowsOf(items, row)) })
}

func rowsOf[T any](items []T, row func(T) []any) [][]any {
	rows := make([][]any, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return rows
}

// ShowRows prints rows as they come with --json. Otherwise it collects them for draw, since a table's columns are as wide
// as their widest cells.
func ShowRows[T any](a *App, noun string, limit int, rows iter.Seq2[T, error], draw func(*Page, []T)) error {
	if a.JSON {
		return streamJSON(a, rows)
	}
	var all []T
	for row, err := range rows {
		if err != nil {
			return err
		}
		all = append(all, row)
	}
	defer a.NoteListed(noun, len(all), limit)
	return a.Show(all, func(p *Page) { draw(p, all) })
}

// streamJSON prints rows as one JSON array, as they come. After an error it leaves the array open, so that no parser mistakes the rows
// for the whole list.
func streamJSON[T any](a *App, rows iter.Seq2[T, error]) error {
	var (
		out     = bufio.NewWriter(a.Stdout)
		encoded bytes.Buffer
		encoder = jsonEncoder(&encoded, jsonIndent)
		printed int
	)
	for row, err := range rows {
		if encoded.Reset(); err == nil {
			err = encoder.Encode(row)
		}
		if err != nil && printed == 0 {
			return err
		}
		if err != nil {
			fmt.Fprintln(out)
			_ = out.Flush() // the error that matters is the list's
			return fmt.Errorf("the list is incomplete, and ends after row %d: %w", printed, err)
		}
		before := ","
		if printed == 0 {
			before = "["
		}
		a.Shown = true
		if _, err := fmt.Fprintf(out, "%s\n%s%s", before, jsonIndent, bytes.TrimSpace(encoded.Bytes())); err != nil {
			return err
		}
		printed++
	}
	if printed == 0 {
		return a.Show([]T{}, nil)
	}
	fmt.Fprint(out, "\n]\n")
	return out.Flush()
}

// NoteListed tells the user if a list is empty, or was cut at its limit.
func (a *App) NoteListed(noun string, listed, limit int) {
	switch {
	case a.JSON:
	case listed == 0:
		a.Note("No %s.", noun)
	case listed == limit:
		a.Note("The list of %s ends after %d; --limit 0 shows all.", noun, limit)
	}
}
