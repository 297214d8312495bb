package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"iter"
	"os"

	"github.com/sluice/sluice/internal/platform/paging"
)

// showList prints a list that is read page by page. read returns the page that request asks for when it is called.
func showList[T paging.Cursored](a *app, noun string, request *paging.Request, read func() ([]T, error), draw func(*page, []T)) error {
	return showRows(a, noun, request.Limit, paging.Rows(request, read), draw)
}

// showRows prints rows as they come with --json. Otherwise it collects them for draw, since a table's columns are as wide
// as their widest cells.
func showRows[T any](a *app, noun string, limit int, rows iter.Seq2[T, error], draw func(*page, []T)) error {
	if a.json {
		return streamJSON(a, rows)
	}
	var all []T
	for row, err := range rows {
		if err != nil {
			return err
		}
		all = append(all, row)
	}
	defer a.noteListed(noun, len(all), limit)
	return a.show(all, func(p *page) { draw(p, all) })
}

// streamJSON prints what show would print for a slice of the rows. After an error it leaves the array open, so that no
// parser takes the rows for the whole list.
func streamJSON[T any](a *app, rows iter.Seq2[T, error]) error {
	var (
		out     = bufio.NewWriter(os.Stdout)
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
		a.shown = true
		if _, err := fmt.Fprintf(out, "%s\n%s%s", before, jsonIndent, bytes.TrimSpace(encoded.Bytes())); err != nil {
			return err
		}
		printed++
	}
	if printed == 0 {
		return a.show([]T{}, nil)
	}
	fmt.Fprint(out, "\n]\n")
	return out.Flush()
}

// noteListed says what a list that is empty, or cut short, does not.
func (a *app) noteListed(noun string, listed, limit int) {
	switch {
	case a.json:
	case listed == 0:
		a.note("No %s.", noun)
	case listed == limit:
		a.note("The list of %s ends after %d; --limit 0 shows all.", noun, limit)
	}
}
