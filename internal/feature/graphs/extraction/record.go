package extraction

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	maxRecordBytes = 256 << 10
	maxCodeChars   = 255
	maxNameChars   = 1000
	maxNesting     = 32
)

// storableNumber limits a number's digits and exponent, because PostgreSQL writes every number out in full.
var storableNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-?\d{1,400}(\.\d{1,400})?([eE][+-]?0*[0-3]?\d{1,2})?$`)
}) // lazy: compiling takes milliseconds

// record is a validated mention. Equal records always encode to the same bytes.
type record struct {
	Kind       ElementKind    `json:"kind"`
	Code       string         `json:"code"`
	Name       string         `json:"name"`
	From       *End           `json:"from"`
	To         *End           `json:"to"`
	Properties map[string]any `json:"properties,omitempty"`
	Evidence   any            `json:"evidence"`
}

func parseRecord(raw json.RawMessage) (*record, error) {
	if len(raw) > maxRecordBytes {
		return nil, fmt.Errorf("it is over the limit of %d KiB", maxRecordBytes>>10)
	}
	if !utf8.Valid(raw) {
		return nil, errors.New("it is not UTF-8")
	}
	r, decoder := &record{}, json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(r); err != nil {
		return nil, explainJSONError(err, "it")
	}
	return r, cmp.Or(r.checkKind(), checkText("code", r.Code, maxCodeChars), checkValue("properties", r.Properties, 0), checkValue("evidence", r.Evidence, 0))
}

func (r *record) checkKind() error {
	switch {
	case r.Kind == Entity && (r.From != nil || r.To != nil):
		return errors.New("an entity has no from or to")
	case r.Kind == Entity:
		return checkName("name", &r.Name)
	case r.Kind == Relation && r.Name != "":
		return errors.New("a relation has no name: put it in properties")
	case r.Kind == Relation:
		return cmp.Or(checkEnd("from", r.From), checkEnd("to", r.To))
	}
	return fmt.Errorf("kind is %q: it must be entity or relation", r.Kind)
}

func checkEnd(field string, end *End) error {
	if end == nil {
		return fmt.Errorf(`%s is missing: a relation needs {"code", "name"} at each end`, field)
	}
	return cmp.Or(checkText(field+".code", end.Code, maxCodeChars), checkName(field+".name", &end.Name))
}

func checkName(field string, name *string) error {
	if *name = strings.TrimSpace(*name); strings.TrimFunc(*name, blank) == "" {
		*name = ""
	}
	return checkText(field, *name, maxNameChars)
}

func checkText(field, text string, limit int) error {
	if text == "" {
		return fmt.Errorf("%s is missing or empty", field)
	}
	if utf8.RuneCountInString(text) > limit {
		return fmt.Errorf("%s is over the limit of %d characters", field, limit)
	}
	return checkValue(field, text, 0)
}

// checkValue refuses a value that PostgreSQL could not store unchanged.
func checkValue(field string, value any, depth int) (err error) {
	if depth > maxNesting {
		return fmt.Errorf("%s is nested more than %d deep", field, maxNesting)
	}
	switch value := value.(type) {
	case string:
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf(`%s holds a NUL (\u0000)`, field)
		}
	case json.Number:
		if !storableNumber().MatchString(string(value)) {
			return fmt.Errorf("%s holds a number of over 400 digits, or with an exponent beyond 399", field)
		}
	case []any:
		for _, item := range value {
			err = cmp.Or(err, checkValue(field, item, depth+1))
		}
	case map[string]any:
		for key, item := range value {
			err = cmp.Or(err, checkValue(field, key, depth), checkValue(field, item, depth+1))
		}
	}
	return err
}
