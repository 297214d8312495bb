// Package placeholder finds ${param:NAME} and ${run:date} in what users write, and puts values in their place. A value is substituted once and
// never scanned again, so whatever it holds stays data.
package placeholder

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
)

// KindName is the name of the kind Parameter.
const KindName = "Parameter"

// RunDate names the built-in value that holds the date of a run's fire time, in the run's zone.
const RunDate = "run:date"

// Pattern matches a placeholder, and has no group.
const Pattern = `\$\{(?:param:[\pL\pN][\pL\pN\pM_.-]*|run:date)\}`

var (
	placeholder = regexp.MustCompile(Pattern)
	misspelt    = regexp.MustCompile(`(?i)\$\{\s*(?:params?|parameters?|run)\s*[:.]`)
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// ErrMisspelt is the error for text that looks like a placeholder but is not one.
var ErrMisspelt = errors.New("a parameter is written ${param:NAME}, and the run's day ${run:date}")

// Name returns a placeholder's key in Values: the parameter's name in lower case, or RunDate.
func Name(found string) string {
	return strings.ToLower(strings.TrimPrefix(found[2:len(found)-1], "param:"))
}

// Whole reports whether a text is one placeholder, and nothing else.
func Whole(text string) bool { return text != "" && placeholder.FindString(text) == text }

// In reports whether a text contains a placeholder.
func In(text string) bool { return placeholder.MatchString(text) }

// Names lists the names of the placeholders in a text, sorted and without duplicates.
func Names(text string) (names []string) {
	for _, found := range placeholder.FindAllString(text, -1) {
		names = append(names, Name(found))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Parameters is Names without RunDate.
func Parameters(text string) []string {
	return slices.DeleteFunc(Names(text), func(name string) bool { return name == RunDate })
}

// Check refuses a placeholder that is misspelt, which would otherwise be used as it stands.
func Check(text string) error {
	if misspelt.MatchString(placeholder.ReplaceAllLiteralString(text, "")) {
		return ErrMisspelt
	}
	return nil
}

// Values holds the values of one run, by name. A placeholder without a value is left as it is.
type Values map[string]Value

// Plain returns the values as a JSON object without their types, as a run records them. It returns nil if there are none.
func (v Values) Plain() json.RawMessage {
	if len(v) == 0 {
		return nil
	}
	plain := make(map[string]json.RawMessage, len(v))
	for name, value := range v {
		plain[name] = value.JSON()
	}
	encoded, _ := json.Marshal(plain) // it is JSON already
	return encoded
}

// Expand returns a text with its values in it, each passed through escape.
func (v Values) Expand(text string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if value, known := v[Name(found)]; known {
			return escape(value.Text)
		}
		return found
	})
}

// Verbatim is the escape function to give Expand when nothing needs escaping.
func Verbatim(text string) string { return text }

// Fill returns JSON with the values in its strings. A string that is only a placeholder takes the value's type.
func (v Values) Fill(document json.RawMessage) json.RawMessage {
	if len(v) == 0 || !placeholder.Match(document) {
		return document
	}
	var filled []byte
	from := 0
	for _, span := range jsonString.FindAllIndex(document, -1) {
		var text string
		isKey := strings.HasPrefix(strings.TrimSpace(string(document[span[1]:min(len(document), span[1]+2)])), ":")
		if !isKey && json.Unmarshal(document[span[0]:span[1]], &text) == nil && In(text) {
			filled, from = append(append(filled, document[from:span[0]]...), v.fillString(text)...), span[1]
		}
	}
	return append(filled, document[from:]...)
}

func (v Values) fillString(text string) json.RawMessage {
	if Whole(text) {
		if value, known := v[Name(text)]; known {
			return value.JSON()
		}
	}
	return Value{Text: v.Expand(text, Verbatim)}.JSON()
}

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
