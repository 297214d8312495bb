// Package mysql reads datasets on MySQL and MariaDB.
//
// A reader is one connection in one read-only snapshot. Nothing that it selects depends on a collation or on the server's
// sql_mode: text is compared as UTF-8 bytes. Zones are worked out here, so only a view that converts times needs zone tables.
package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
)

// One query asks for at most this many keys, of about this many bytes, to stay within the server's packet.
const (
	keysPerQuery     = 10_000
	keyBytesPerQuery = 1 << 20
)

type reader struct {
	*session
	table   string // quoted
	key     key
	fields  []rule.Field
	columns map[string]column // by field
}

// Open is a dataset.Opener.
func Open(ctx context.Context, url string, d dataset.Dataset, zone *time.Location) (dataset.Reader, error) {
	s, err := login(ctx, url)
	if err != nil {
		return nil, err
	}
	r := &reader{session: s, columns: map[string]column{}}
	if err = s.begin(ctx, zone); err == nil {
		err = r.describe(ctx, d)
	}
	if err != nil {
		s.Close(ctx)
		return nil, err
	}
	return r, nil
}

func (r *reader) Fields() []rule.Field { return r.fields }

func (r *reader) Compile(query dataset.Query) dataset.Compiled {
	d := &dialect{columns: r.columns, args: []string{}}
	selected := []string{r.key.selected}
	for _, probe := range query.Probes {
		selected = append(selected, "("+rule.Compile(probe, d)+") is true")
	}
	if query.Records {
		for _, field := range r.fields {
			selected = append(selected, r.columns[field.Name].selected())
		}
	}
	text := fmt.Sprintf("select %s from %s t where %s", strings.Join(selected, ", "), r.table, rule.Compile(query.Where, d))
	if query.Keys != nil {
		text += " and " + r.key.among(d, query.Keys)
	}
	if query.Limit > 0 {
		text += fmt.Sprint(" limit ", query.Limit)
	}
	return dataset.Compiled{Text: text, Args: d.args}
}

func (r *reader) Scan(ctx context.Context, query dataset.Query, each func(dataset.Row) error) error {
	rows := r.newDecoder(query, each)
	if query.Keys == nil {
		return r.stream(ctx, r.table, r.Compile(query), rows.decode)
	}
	keys, limit := slices.Compact(slices.Sorted(slices.Values(query.Keys))), query.Limit
	for len(keys) > 0 && (limit == 0 || rows.given < limit) {
		query.Keys, keys = cutKeys(keys)
		query.Limit = max(0, limit-rows.given)
		if err := r.stream(ctx, r.table, r.Compile(query), rows.decode); err != nil {
			return err
		}
	}
	return nil
}

func cutKeys(keys []string) (first, rest []string) {
	n := 0
	for size := 0; n < min(len(keys), keysPerQuery) && size < keyBytesPerQuery; n++ {
		size += len(keys[n])
	}
	return keys[:n], keys[n:]
}

// decoder makes rows of what the server sends, in buffers that it reuses.
type decoder struct {
	*reader
	each    func(dataset.Row) error
	given   int
	layout  dataset.Layout
	records bool

	row      dataset.Row
	keyBytes []byte
	encoded  []byte
	values   [][]byte
}

func (r *reader) newDecoder(query dataset.Query, each func(dataset.Row) error) *decoder {
	return &decoder{
		reader: r, each: each, layout: dataset.LayoutOf(r.fields), records: query.Records,
		row: dataset.Row{Probes: make([]bool, len(query.Probes))}, keyBytes: []byte{}, values: make([][]byte, len(r.fields)),
	}
}

func (d *decoder) decode(values []driver.Value) error {
	if d.row.Key = nil; values[0] != nil {
		d.keyBytes = appendText(d.keyBytes[:0], values[0])
		d.row.Key = d.keyBytes
	}
	for i := range d.row.Probes {
		d.row.Probes[i] = values[1+i] == int64(1)
	}
	if d.records {
		if err := d.record(values[1+len(d.row.Probes):]); err != nil {
			return err
		}
	}
	d.given++
	return d.each(d.row)
}

func (d *decoder) record(values []driver.Value) (err error) {
	d.encoded = d.encoded[:0]
	for i, field := range d.fields {
		if d.values[i] = nil; values[i] == nil {
			continue
		}
		start := len(d.encoded)
		if d.encoded, err = d.columns[field.Name].encode(d.encoded, values[i]); err != nil {
			return fault.Invalid.New("the field %s of the member %.100q cannot be read as a %s: %w", field.Name, d.row.Key, field.Type, err)
		}
		d.values[i] = d.encoded[start:]
	}
	d.row.Record = d.layout.Append(d.row.Record[:0], d.values)
	return nil
}

func appendText(to []byte, value driver.Value) []byte {
	switch value := value.(type) {
	case []byte:
		return append(to, value...)
	case int64:
		return strconv.AppendInt(to, value, 10)
	default: // a float, in the fewest digits that tell it from the next
		return fmt.Append(to, value)
	}
}

func stringOf(value driver.Value) string { return string(appendText(nil, value)) }
