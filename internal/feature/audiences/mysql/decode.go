package mysql

import (
	"database/sql/driver"
	"fmt"
	"strconv"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/fault"
)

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
