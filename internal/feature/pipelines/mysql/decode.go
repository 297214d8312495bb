package mysql

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// decoder turns one column's values in the binlog into what a query gives for them.
type decoder struct {
	columnType
	table  tableName
	column string
	keyed  bool
	spell  func([]byte) []byte
	// unsure marks the labels that may have had a character for which the catalogue, which has no emoji, gives a ?.
	unsure []bool
}

// decode gives a row as PostgreSQL's text, or only its key. A value that does not fit its column's type is a fault.Conflict.
func (f *follower) decode(ctx context.Context, t *followed, row []any, keyOnly bool) ([][]byte, error) {
	if t.decoders == nil {
		for _, c := range t.shape.Columns {
			d := decoder{columnType: parseColumnType(c.Native), table: f.resolve(t.shape.Name), column: c.Name, keyed: slices.Contains(t.shape.Key, c.Name)}
			for _, label := range d.labels {
				d.unsure = append(d.unsure, strings.Contains(label, "?"))
			}
			d.spell = d.spelling()
			t.decoders = append(t.decoders, d)
		}
	}
	values := make([][]byte, len(row))
	for i, value := range row {
		if d := &t.decoders[i]; value != nil && (d.keyed || !keyOnly) {
			text, err := d.text(ctx, f.db, value)
			if err != nil {
				return nil, fmt.Errorf("the column %s of %s: %w", d.column, d.table, err)
			}
			values[i] = d.spell(text)
		}
	}
	return values, nil
}

func (d *decoder) text(ctx context.Context, db *sql.DB, value any) ([]byte, error) {
	switch v := value.(type) {
	case string:
		return d.bytes(ctx, db, []byte(v))
	case []byte:
		return d.bytes(ctx, db, v)
	case float32:
		return strconv.AppendFloat(nil, float64(v), 'g', -1, 32), nil
	case float64:
		return strconv.AppendFloat(nil, v, 'g', -1, 64), nil
	case int, int8, int16, int32, int64:
		return d.integer(ctx, db, reflect.ValueOf(v).Int())
	case uint8, uint16, uint32, uint64: // where the binlog says that it is unsigned
		return strconv.AppendUint(nil, reflect.ValueOf(v).Uint(), 10), nil
	}
	return nil, fault.Conflict.New("the binlog has a %T", value)
}

func (d *decoder) integer(ctx context.Context, db *sql.DB, n int64) (_ []byte, err error) {
	bits := uint64(n) //nolint:gosec // the bits are meant to be read as unsigned
	switch {
	case d.is("bit"):
		return binary.BigEndian.AppendUint64(nil, bits), nil
	case d.is("enum") && n == 0: // what a value that was not in the list became
		return []byte{}, nil
	case d.is("enum"):
		return d.label(ctx, db, int(n)-1)
	case d.is("set"):
		text := []byte{}
		for i := 0; bits>>i != 0 && err == nil; i++ {
			var label []byte
			if bits>>i&1 == 0 {
				continue
			} else if len(text) > 0 {
				text = append(text, ',')
			}
			label, err = d.label(ctx, db, i)
			text = append(text, label...)
		}
		return text, err
	case d.unsigned && integerBits[d.name] > 0:
		return strconv.AppendUint(nil, bits&(1<<integerBits[d.name]-1), 10), nil
	}
	return strconv.AppendInt(nil, n, 10), nil
}

// label returns the label of an enum or a set. It reads an unsure label from a row that has it. If no row has it any more, a
// later event changes the value anyway.
func (d *decoder) label(ctx context.Context, db *sql.DB, i int) ([]byte, error) {
	if i >= len(d.labels) {
		return nil, fault.Conflict.New("the binlog has its value number %d, and its type lists %d", i+1, len(d.labels))
	}
	if !d.unsure[i] {
		return []byte(d.labels[i]), nil
	}
	column := connect.Backticks(d.column)
	query := fmt.Sprintf(`select %s from %s where %[1]s = %[3]d limit 1`, column, d.table, i+1) //nolint:gosec // the names are quoted
	if d.is("set") {                                                                            // the last of the labels up to this one
		query = fmt.Sprintf(`select substring_index(substring_index(%s, ',', bit_count(%[1]s & %[3]d)), ',', -1) from %[2]s where %[1]s & %[4]d limit 1`,
			column, d.table, uint64(1)<<i<<1-1, uint64(1)<<i)
	}
	err := db.QueryRowContext(ctx, query).Scan(&d.labels[i])
	if d.unsure[i] = err != nil; errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return []byte(d.labels[i]), err
}

// bytes puts back the zeros that the binlog drops from the end of a fixed length.
func (d *decoder) bytes(ctx context.Context, db *sql.DB, value []byte) ([]byte, error) {
	padded := func(length int) []byte { return append(slices.Clip(value), make([]byte, max(0, length-len(value)))...) }
	switch d.name {
	case "binary":
		return padded(d.length), nil
	case "uuid":
		return uuid.UUID(padded(16)).MarshalText()
	case "inet4":
		return netip.AddrFrom4([4]byte(padded(4))).MarshalText()
	case "inet6":
		return netip.AddrFrom16([16]byte(padded(16))).MarshalText()
	case "json":
		if len(value) == 0 {
			return []byte("null"), nil
		}
	}
	if len(value) == 0 {
		return []byte{}, nil
	}
	if d.charset == "" || isUTF8(d.charset) || !slices.Contains(unlikeASCII, d.charset) && ascii(value) {
		return value, nil
	}
	return toUTF8(ctx, db, d.charset, value)
}

// toUTF8 has the server convert a value, since only the server's own mapping gives the same text as its queries.
func toUTF8(ctx context.Context, db *sql.DB, charset string, value []byte) (text []byte, err error) {
	err = db.QueryRowContext(ctx, `select convert(convert(unhex(?) using `+charset+`) using utf8mb4)`, fmt.Sprintf("%x", value)).Scan(&text)
	return text, err
}

func isUTF8(charset string) bool { return strings.HasPrefix(charset, "utf8") }

var unlikeASCII = []string{"ucs2", "utf16", "utf16le", "utf32", "swe7"}

func ascii(value []byte) bool {
	return !slices.ContainsFunc(value, func(b byte) bool { return b >= utf8.RuneSelf })
}
