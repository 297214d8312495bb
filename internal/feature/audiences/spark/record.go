package spark

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/rule"
)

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
