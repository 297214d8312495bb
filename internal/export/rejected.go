package export

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/sheet"
	"github.com/sluice/sluice/models"
)

// Rejected writes rejected rows as a file of their type, to be mended and imported. An import ignores the last
// columns, which say why each was rejected.
func (s *Service) Rejected(ctx context.Context, actor access.Actor, sink Sink, filter archive.RejectedFilter) (exported Exported, err error) {
	err = s.snapshot(ctx, actor, func(snap *snapshot) error {
		types, err := filter.Types(ctx, snap)
		if err != nil {
			return err
		}
		if len(types) > 1 {
			return fault.Usage.New("the rejected rows are of the types %s, and a file holds one: choose it with --type", strings.Join(types, ", "))
		}
		t := cmp.Or(filter.Type, record.Job)
		if len(types) == 1 {
			if t, err = record.Named(types[0]); err != nil {
				return err
			}
		}
		query := filter.Pick(snap.NewSelect().Table("rejected_row")).
			Column("uri", "row_number", "column_name", "value", "reason", "cells", "bad_cells", "publish_datetime").Order("uri", "row_number")
		header := slices.Concat(t.Headers()[:len(t.Columns)], []string{"rejected_column", "rejected_value", "rejected_reason", "rejected_uri", "rejected_row"})
		snap.sink = sink
		defer func() { exported = Exported{t.Name, snap.rows} }()
		return snap.write(Table{"rejected_" + t.Name, t, header}, func(put func([]sheet.Cell) error) error {
			return snap.each(ctx, query.String(), nil, func(row pgx.Rows) error {
				var (
					r       models.RejectedRow
					undated time.Time
				)
				if err := row.Scan(&r.URI, &r.Row, &r.Column, &r.Value, &r.Reason, &r.Cells, &r.BadCells, &undated); err != nil {
					return err
				}
				return put(rejectedCells(t, r, undated))
			})
		})
	})
	return exported, err
}

func rejectedCells(t *record.Type, r models.RejectedRow, undated time.Time) (cells []sheet.Cell) {
	if date := r.Cells["publish_datetime"]; date == "" || date == "-" { // or its import would outrank newer rows
		r.Cells["publish_datetime"] = undated.UTC().Format(time.RFC3339Nano)
	}
	if r.Column == "" { // its cells may be under the wrong headers, so it must not import as it is
		delete(r.Cells, t.Columns[0].Name)
	}
	var texts []string
	for _, column := range t.Columns {
		texts = append(texts, r.Cells[column.Name])
	}
	var columns, values, reasons []string
	for _, bad := range r.Causes() {
		columns, values, reasons = append(columns, bad.Column), append(values, bad.Value), append(reasons, bad.Reason)
	}
	const between = " | "
	texts = append(texts, strings.Join(columns, between), strings.TrimSpace(strings.Join(values, between)), strings.Join(reasons, between))
	for column, text := range append(texts, r.URI, strconv.Itoa(r.Row)) {
		if text != "" {
			cells = append(cells, sheet.Cell{Column: column, Value: []byte(text)})
		}
	}
	return cells
}
