// Package exporter writes the main tables and their rejected rows out, as files that import again with the same values.
package exporter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/migrations"
)

// Records writes the rows of a main table that meet a condition on the column key.
func Records(ctx context.Context, snap *export.Snapshot, t *record.Type, where string, args ...any) error {
	if err := migrations.JobTables.Require(ctx, snap.Tx); err != nil {
		return err
	}
	return snap.Write(tableOf(t.Name, t.Headers()), func(put func([]sheet.Cell) error) error {
		return snap.Each(ctx, t.ExportQuery(where), args, func(row pgx.Rows) error {
			values, err := row.Values()
			if err != nil {
				return err
			}
			return put(record.ExportCells(values))
		})
	})
}

// tableOf describes the export of a record type, which can also be written as one day's archives for a sync to read.
func tableOf(name string, header []string) export.Table {
	table := export.Table{Name: name, Header: header}
	table.Archives = func(disk *export.Disk, dir string, now time.Time) (sheet.Writer, error) {
		location, err := zone.Name(zone.Archives).Load() // in which a sync reads the folder's day
		if err != nil {
			return nil, err
		}
		day := now.In(location)
		p := &parts{disk: disk, dir: filepath.Join(dir, day.Format("2006"), day.Format("01-02")), table: table}
		if err := os.MkdirAll(p.dir, 0o777); err != nil { //nolint:gosec // as any program's output, under the umask
			return nil, fault.Invalid.New("%w", err)
		}
		return p, p.next()
	}
	return table
}

// partRows is the most rows in one exported archive, since GitHub accepts no file over 100 MB.
const partRows = 100_000

// parts writes a table as job.zip, job_1.zip and so on. It replaces no file.
type parts struct {
	sheet.Writer
	disk  *export.Disk
	dir   string
	table export.Table
	rows  int
}

func (p *parts) next() error {
	name := p.table.Name + ".zip"
	if p.rows > 0 {
		name = fmt.Sprintf("%s_%d.zip", p.table.Name, p.rows/partRows)
	}
	path := filepath.Join(p.dir, name)
	if _, err := os.Lstat(path); err == nil {
		return fault.Conflict.New("%s is there already: remove it, or export to another folder", path)
	}
	file, err := p.disk.Create(path)
	if err == nil {
		p.Writer, err = sheet.NewWriter(file, sheet.Archive, p.table.Name, p.table.Header)
	}
	return err
}

func (p *parts) Write(cells []sheet.Cell) error {
	if p.rows > 0 && p.rows%partRows == 0 {
		if err := cmp.Or(p.Close(), p.next()); err != nil {
			return err
		}
	}
	p.rows++
	return p.Writer.Write(cells)
}

// Rejected writes rejected rows as a file of their type, for the user to correct and import. The last columns say why each row was
// rejected, and an import ignores them.
func Rejected(
	ctx context.Context, exports *export.Service, actor access.Actor, sink export.Sink, filter archive.RejectedFilter,
) (exported export.Exported, err error) {
	err = exports.InSnapshot(ctx, actor, sink, func(snap *export.Snapshot) error {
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
		columns, err := rejectedColumns(ctx, snap, t, filter)
		if err != nil {
			return err
		}
		query := filter.Apply(snap.NewSelect().Table("sluice.rejected_row")).
			Column("uri", "row_number", "column_name", "value", "reason", "cells", "bad_cells", "publish_datetime").Order("uri", "row_number")
		var header []string
		for _, column := range columns {
			header = append(header, column.Label())
		}
		header = append(header, "rejected_column", "rejected_value", "rejected_reason", "rejected_uri", "rejected_row")
		defer func() { exported = export.Exported{Subject: t.Name, Rows: snap.Rows} }()
		return snap.Write(tableOf("rejected_"+t.Name, header), func(put func([]sheet.Cell) error) error {
			return snap.Each(ctx, query.String(), nil, func(row pgx.Rows) error {
				var (
					r       record.RejectedRow
					undated time.Time
				)
				if err := row.Scan(&r.URI, &r.Row, &r.Column, &r.Value, &r.Reason, &r.Cells, &r.BadCells, &undated); err != nil {
					return err
				}
				return put(rejectedCells(columns, r, undated))
			})
		})
	})
	return exported, err
}

// rejectedColumns returns the columns that the rows' files have. An empty cell in any other column would blank a value when the
// export is imported. If the files have different columns, and that would blank a value of a stored record, it refuses.
func rejectedColumns(ctx context.Context, db bun.IDB, t *record.Type, filter archive.RejectedFilter) ([]record.Column, error) {
	type file struct {
		URI     string
		Columns []string `bun:",array"`
		Stored  bool     // one of its rejected rows is of a record that is in the main table
	}
	has := func(f file, c record.Column) bool {
		return f.Columns == nil || c.Name == "publish_datetime" || slices.Contains(f.Columns, c.Name)
	}
	first, identity := t.Columns[0].Name, "id"
	if t == record.Company {
		identity = first
	}
	var files []file
	err := filter.Apply(db.NewSelect().Table("sluice.rejected_row")).Join("left join sluice.source_detail using (uri)").
		ColumnExpr("uri, columns, bool_or(exists (select from ? main where main.? = cells ->> ?)) as stored", bun.Ident(t.Name), bun.Ident(identity), first).
		Group("uri", "columns").Order("uri").Scan(ctx, &files)
	if err != nil || len(files) == 0 {
		return t.Columns, err
	}
	columns := slices.DeleteFunc(slices.Clone(t.Columns), func(c record.Column) bool {
		return !slices.ContainsFunc(files, func(f file) bool { return has(f, c) })
	})
	for _, f := range files {
		if lacked := slices.IndexFunc(columns, func(c record.Column) bool { return !has(f, c) }); lacked >= 0 && f.Stored {
			return nil, fault.Usage.New("%s lacks the column %s, which other files with rejected rows have, so importing one export of them all "+
				"would blank it: export the rows of one file, or of one run", f.URI, columns[lacked].Name)
		}
	}
	return columns, nil
}

func rejectedCells(columns []record.Column, r record.RejectedRow, undated time.Time) (cells []sheet.Cell) {
	if date := r.Cells["publish_datetime"]; date == "" || date == "-" { // undated, it would outrank newer rows when imported
		r.Cells["publish_datetime"] = undated.UTC().Format(time.RFC3339Nano)
	}
	if r.Column == "" { // its cells may be under the wrong headers, so it must not import as it is
		delete(r.Cells, columns[0].Name)
	}
	var texts []string
	for _, column := range columns {
		texts = append(texts, r.Cells[column.Name])
	}
	var names, values, reasons []string
	for _, bad := range r.Causes() {
		names, values, reasons = append(names, bad.Column), append(values, bad.Value), append(reasons, bad.Reason)
	}
	const between = " | "
	texts = append(texts, strings.Join(names, between), strings.TrimSpace(strings.Join(values, between)), strings.Join(reasons, between))
	for column, text := range append(texts, r.URI, strconv.Itoa(r.Row)) {
		if text != "" {
			cells = append(cells, sheet.Cell{Column: column, Value: []byte(text)})
		}
	}
	return cells
}
