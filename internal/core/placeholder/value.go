package placeholder

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
)

// maxValueBytes is the size limit of a value.
const maxValueBytes = 64 << 10

// Type is the type of a value.
type Type string

// The types.
const (
	String  Type = "string"
	Number  Type = "number"
	Boolean Type = "boolean"
	Date    Type = "date"
)

// UnmarshalText refuses an unknown type.
func (t *Type) UnmarshalText(text []byte) error {
	return fault.ParseChoice(t, text, String, Number, Boolean, Date)
}

// Value is a typed value, held as text in the canonical form of its type.
type Value struct {
	Type Type   `json:"type"`
	Text string `json:"text"`
	// Null is set if a query returned NULL.
	Null bool `json:"null,omitempty"`
}

// numeral matches the numbers that a server can compare with a floating-point column. It is compiled lazily, because that takes milliseconds.
var numeral = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})([eE][-+]?\d{1,2})?$`)
})

// Parse reads a value as people, or PostgreSQL, write it.
func (t Type) Parse(text string) (Value, error) {
	switch trimmed := strings.TrimSpace(text); {
	case len(text) > maxValueBytes:
		return Value{}, errors.New("it is over the limit of 64 KiB")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return Value{}, errors.New("it is not text in UTF-8, or holds a NUL character")
	case t == Number:
		if !numeral().MatchString(trimmed) {
			return Value{}, fmt.Errorf("%q is not a number", text)
		}
		number, err := decimal.NewFromString(trimmed)
		return Value{Type: t, Text: number.String()}, err
	case t == Boolean:
		switch strings.ToLower(trimmed) {
		case "true", "t", "yes", "on", "1":
			return Value{Type: t, Text: "true"}, nil
		case "false", "f", "no", "off", "0":
			return Value{Type: t, Text: "false"}, nil
		}
		return Value{}, fmt.Errorf("%q is not true or false", text)
	case t == Date:
		return Value{Type: t, Text: trimmed}, new(timing.Date).UnmarshalText([]byte(trimmed))
	default:
		return Value{Type: String, Text: text}, nil
	}
}

// JSON returns the value as JSON of its type. A date becomes a string.
func (v Value) JSON() json.RawMessage {
	switch {
	case v.Null:
		return json.RawMessage(`null`)
	case v.Type == Number || v.Type == Boolean:
		return json.RawMessage(v.Text)
	}
	encoded, _ := json.Marshal(v.Text) // text always encodes
	return encoded
}
