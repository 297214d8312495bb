package connection

import (
	"database/sql"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/statement"
)

// These are the limits of a DECIMAL.
const mysqlDigits, mysqlScale = 65, 30

// bindMySQL returns a statement with a cast round each value whose type the driver cannot send.
func bindMySQL(s statement.Statement, args []Arg, zone *time.Location) (string, []any, error) {
	var text strings.Builder
	values, from := make([]any, len(args)), 0
	for i, arg := range args {
		value, cast, err := mysqlValue(arg)
		if timed := len(s.Marks) > 0 && s.Marks[i].Timed; timed || arg.Instant {
			if instant, err := time.Parse(time.RFC3339, arg.Text); err == nil { // MariaDB reads no offset
				if value = instant.In(zone).Format("2006-01-02 15:04:05.999999"); timed {
					cast = "datetime(6)" // or else timestamp(?) drops the fraction
				}
			}
		}
		if err != nil {
			return "", nil, err
		}
		if values[i] = value; cast != "" {
			text.WriteString(s.SQL[from:s.Marks[i].Offset] + " cast(? as " + cast + ")")
			from = s.Marks[i].Offset + 1
		}
	}
	return text.String() + s.SQL[from:], values, nil
}

func mysqlValue(arg Arg) (value any, cast string, err error) {
	switch {
	case arg.Null:
		return nil, "", nil
	case arg.Type == placeholder.Number:
		return mysqlNumber(arg.Text)
	case arg.Type == placeholder.Boolean:
		return arg.Text == "true", "", nil
	case arg.Type == placeholder.Date:
		return arg.Text, "date", nil
	}
	return arg.Text, "", nil
}

// mysqlNumber returns a number to bind, and the type to cast it to. Plain text would not do, because the server computes with it as a float.
func mysqlNumber(text string) (value any, cast string, err error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, "", nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, "", nil
	}
	number, err := decimal.NewFromString(text)
	if err != nil {
		return nil, "", err
	}
	scale := max(0, -int(number.Exponent()))
	if digits := max(1, number.NumDigits()+int(number.Exponent())) + scale; digits <= mysqlDigits && scale <= mysqlScale {
		return number.String(), fmt.Sprintf("decimal(%d, %d)", digits, scale), nil
	}
	if float, err := strconv.ParseFloat(text, 64); err == nil && (float != 0 || number.IsZero()) && decimal.NewFromFloat(float).Equal(number) {
		return float, "", nil
	}
	return nil, "", fmt.Errorf("the number %.100s has more digits than MySQL holds", text)
}

// mysqlReader reads the rows of one result.
type mysqlReader struct {
	row  Row
	into []any
	bits []int // the columns that come as big-endian bytes
	// instants are the TIMESTAMP columns, where they come at a fixed offset and are wanted in zone.
	instants     []int
	offset, zone *time.Location
}

// newMySQLReader returns the reader of a result. offset is the fixed offset that the session has in place of zone, or nil.
func newMySQLReader(rows *sql.Rows, offset, zone *time.Location) (*mysqlReader, error) {
	types, err := rows.ColumnTypes()
	r := &mysqlReader{row: Row{make([]Column, len(types)), make([][]byte, len(types))}, offset: offset, zone: zone}
	for i, of := range types {
		column := Column{Name: of.Name(), Type: placeholder.String}
		switch strings.TrimPrefix(of.DatabaseTypeName(), "UNSIGNED ") {
		case "BIT":
			column.Type, r.bits = placeholder.Number, append(r.bits, i)
		case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "DECIMAL", "FLOAT", "DOUBLE", "YEAR":
			column.Type = placeholder.Number
		case "DATE":
			column.Type = placeholder.Date
		case "DATETIME", "TIMESTAMP":
			if column.Timed = true; offset != nil && of.DatabaseTypeName() == "TIMESTAMP" {
				r.instants = append(r.instants, i)
			}
		case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY":
			column.Binary = true
		case "JSON":
			column.JSON = true
		}
		r.row.Columns[i], r.into = column, append(r.into, &r.row.Cells[i])
	}
	return r, err
}

func (r *mysqlReader) read(rows *sql.Rows, each func(Row) error) error {
	if err := rows.Scan(r.into...); err != nil {
		return err
	}
	for _, i := range r.bits {
		if cell := r.row.Cells[i]; cell != nil {
			r.row.Cells[i] = new(big.Int).SetBytes(cell).Append(nil, 10)
		}
	}
	for _, i := range r.instants {
		cell := r.row.Cells[i]
		seconds := min(len(cell), len(time.DateTime))
		if instant, err := time.ParseInLocation(time.DateTime, string(cell[:seconds]), r.offset); err == nil { // it may be NULL or zero
			r.row.Cells[i] = append(instant.In(r.zone).AppendFormat(nil, time.DateTime), cell[seconds:]...)
		}
	}
	return each(r.row)
}

// WithoutZerofill drops the leading zeros of a number from a ZEROFILL column.
func WithoutZerofill(value []byte) []byte {
	for len(value) > 1 && value[0] == '0' && value[1] != '.' {
		value = value[1:]
	}
	return value
}
