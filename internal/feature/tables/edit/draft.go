package edit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// draft is the source row of an edit, before it is saved.
type draft struct {
	conn   *pgx.Conn
	t      *record.Type
	user   string
	zone   *time.Location
	now    time.Time
	values Values
	given  []string // the columns that the editor gave values

	uri    string
	record record.Record
	saved  bool // it changed something
}

func (d *draft) set(values Values) error {
	var names []string
	for _, column := range Columns(d.t) {
		names = append(names, column.Name)
	}
	for _, given := range slices.Sorted(maps.Keys(values)) {
		name := given
		if first := d.t.Columns[0]; given == first.Alias && given != "" { // the main table's name for it
			name = first.Name
		}
		if other, twice := values[name]; twice && other != values[given] {
			return fault.Invalid.New("%s and %s are one column: give one of them", given, name)
		}
		if !slices.Contains(names, name) {
			return fault.Invalid.New("%q is not a column that an edit sets: choose from %s", name, strings.Join(names, ", "))
		}
		if len(values[given]) > sheet.MaxCellBytes {
			return fault.Invalid.New("%s is over the limit of 1 MiB", name)
		}
		d.given = append(d.given, name)
		d.values[name] = strings.TrimSpace(strings.ReplaceAll(values[given], "\x00", ""))
	}
	d.values[published] = d.now.UTC().Format(time.RFC3339Nano)
	return nil
}

// parse checks and encodes the draft as if it were the row of a file, and returns its key.
func (d *draft) parse() (string, error) {
	var header, row sheet.Row
	for i, column := range d.t.Columns {
		header.Cells = append(header.Cells, sheet.Cell{Column: i, Value: []byte(column.Name)})
		if value := d.values[column.Name]; value != "" {
			row.Cells = append(row.Cells, sheet.Cell{Column: i, Value: []byte(value)})
		}
	}
	layout, err := d.t.Layout(header)
	if err != nil {
		return "", err
	}
	// The hashed values include the time to the microsecond, so no two edits share a URI.
	path := fmt.Sprintf("/1/%s/%s", record.Hash(fmt.Sprintf("%q", d.values)), d.now.UTC().Format("2006-01-02T15:04:05-07:00"))
	if d.uri = record.URI(d.user, "system-ui", path); len(d.uri) > record.MaxURIBytes {
		return "", fault.Usage.New("the user's name is too long for the URI of an edit")
	}
	parsed, rejected := layout.Parser(d.uri, cells.Conventions{Zone: d.zone}, d.now).Parse(row)
	if rejected != nil {
		return "", fault.Invalid.New("%s: %s", rejected.Column, rejected.Reason)
	}
	d.record = parsed
	return parsed.Key, nil
}

// save merges the draft. It refuses an edit that another source would outrank.
func (d *draft) save(ctx context.Context) (err error) {
	page := merge.Page{Type: d.t, URI: d.uri, Records: []record.Record{d.record}}
	if d.t.IsTag() {
		d.saved = true
		return merge.ReplaceTagList(ctx, d.conn, page)
	}
	d.saved, err = merge.ApplyEdit(ctx, d.conn, page, d.given)
	return err
}
