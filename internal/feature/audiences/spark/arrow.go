package spark

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/rule"
)

// eachRow reads a batch whose columns are all text. A cell is nil for NULL, and valid until the next row.
func eachRow(batch []byte, each func(cells [][]byte) error) error {
	reader, err := ipc.NewReader(bytes.NewReader(batch))
	if err != nil {
		return fmt.Errorf("read Spark's rows: %w", err)
	}
	defer reader.Release()
	for reader.Next() {
		record := reader.Record()
		columns, cells := make([]*array.String, record.NumCols()), make([][]byte, record.NumCols())
		for i, column := range record.Columns() {
			var ok bool
			if columns[i], ok = column.(*array.String); !ok {
				return fmt.Errorf("read Spark's rows: expected text, got %s", column.DataType())
			}
		}
		for row := range int(record.NumRows()) {
			for i, column := range columns {
				cells[i] = cell(column, row)
			}
			if err := each(cells); err != nil {
				return err
			}
		}
	}
	return reader.Err()
}

func cell(column *array.String, row int) []byte {
	offsets := column.ValueOffsets()
	from, to := offsets[row]-offsets[0], offsets[row+1]-offsets[0]
	switch {
	case column.IsNull(row):
		return nil
	case from == to:
		return []byte{}
	default:
		return column.ValueBytes()[from:to:to]
	}
}

// oneCell builds an Arrow batch of one row and one column.
func oneCell(name string, text []byte) ([]byte, error) {
	schema := arrow.NewSchema([]arrow.Field{{Name: name, Type: arrow.BinaryTypes.String}}, nil)
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.BinaryBuilder.Append(text)
	var batch bytes.Buffer
	writer := ipc.NewWriter(&batch, ipc.WithSchema(schema))
	if err := writer.Write(array.NewRecord(schema, []arrow.Array{builder.NewArray()}, 1)); err != nil {
		return nil, err
	}
	err := writer.Close()
	return batch.Bytes(), err
}

// asJSON turns a column's text into its value in a record.
func asJSON(t rule.Type, text []byte, zone *time.Location) []byte {
	if text == nil || t == rule.Boolean || t == rule.List {
		return text
	}
	value := string(text)
	switch t {
	case rule.Number:
		if number, err := decimal.NewFromString(strings.TrimSpace(value)); err == nil { // NaN and Infinity stay text
			return []byte(number.String())
		}
	case rule.Datetime:
		micros, _ := strconv.ParseInt(value, 10, 64) // it is a bigint
		instant := time.UnixMicro(micros).In(zone)
		if _, offset := instant.Zone(); offset%60 != 0 { // RFC 3339 cannot say the local mean times of old
			instant = instant.UTC()
		}
		value = instant.Format(time.RFC3339Nano)
	default:
	}
	encoded, _ := json.Marshal(value) // text always encodes
	return encoded
}
