// Package placeholder finds ${param:NAME} and ${run:date} in what users write, and puts values in their place. A value is substituted once and
// never scanned again, so whatever it holds stays data.
package placeholder

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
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
