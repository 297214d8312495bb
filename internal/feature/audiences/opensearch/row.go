package opensearch

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
)

// hit is a document. Its numbers stay as they were written.
type hit struct {
	ID      string                       `json:"_id"`
	Index   string                       `json:"_index"`
	Source  document                     `json:"_source"`
	Fields  map[string][]json.RawMessage `json:"fields"`
	Matched []string                     `json:"matched_queries"`
	Sort    json.RawMessage              `json:"sort"`
}

// document is an object of _source.
type document map[string]json.RawMessage

// find returns what is under a dotted name, whether the dots are in a key or stand for objects, or for lists of them.
func (d document) find(name string) (found []json.RawMessage) {
	if value, ok := d[name]; ok && string(value) != "null" {
		found = append(found, value)
	}
	for i := range len(name) {
		if name[i] != '.' {
			continue
		}
		for _, value := range items(d[name[:i]]) {
			if inner := (document{}); json.Unmarshal(value, &inner) == nil {
				found = append(found, inner.find(name[i+1:])...)
			}
		}
	}
	return found
}

// items flattens lists, and leaves out null.
func items(values ...json.RawMessage) (flat []json.RawMessage) {
	for _, value := range values {
		var list []json.RawMessage
		switch {
		case len(value) == 0 || string(value) == "null":
		case value[0] == '[' && json.Unmarshal(value, &list) == nil:
			flat = append(flat, items(list...)...)
		default:
			flat = append(flat, value)
		}
	}
	return flat
}

func textOf(value json.RawMessage) []byte {
	if value[0] != '"' {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // it has been parsed once
	return []byte(text)
}

// sources returns the names under which _source has the field.
func (h fieldColumns) sources() []string {
	names := map[string]bool{}
	for _, each := range h {
		names[each.source] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// rows turns the hits of one scan into rows.
type rows struct {
	*schema
	records bool
	keyPath string
	layout  dataset.Layout
	row     dataset.Row
}

func (s *schema) rows(query dataset.Query) *rows {
	r := &rows{schema: s, records: query.Records, keyPath: s.key.docValues(), layout: dataset.LayoutOf(s.fields)}
	r.row.Probes = make([]bool, len(query.Probes))
	return r
}

// find returns a field's values, from where the hit's index has them.
func (h *hit) find(field fieldColumns) []json.RawMessage {
	if field[0].is(idField) {
		return []json.RawMessage{encode(h.ID)}
	}
	switch c, found := field.in(h.Index); {
	case !found:
		return nil
	case c.isConstant:
		return []json.RawMessage{encode(c.constant)}
	case c.computed:
		return h.Fields[c.path]
	case c.scalar:
		if values := slices.DeleteFunc(h.Source.find(c.source), holdsObjects); len(values) > 0 {
			return values
		}
		return nil
	default:
		return h.Source.find(c.source)
	}
}

// holdsObjects reports whether a value is an object, or a list that begins with one.
func holdsObjects(value json.RawMessage) bool {
	return bytes.HasPrefix(bytes.TrimLeft(value, "[ \t\r\n"), []byte("{"))
}

func (r *rows) of(h *hit) (dataset.Row, error) {
	keys := h.Fields[r.keyPath]
	if r.keyPath == "" {
		keys = items(h.find(r.key)...)
	}
	if r.row.Key = nil; len(keys) == 1 { // several are no key
		r.row.Key = textOf(keys[0])
	}
	if bytes.IndexByte(r.row.Key, 0) >= 0 { // which PostgreSQL would refuse, and the whole selection with it
		r.row.Key = nil
	}
	clear(r.row.Probes)
	for _, name := range h.Matched {
		if probe, err := strconv.Atoi(name); err == nil && probe >= 0 && probe < len(r.row.Probes) { // an alias's filter may have a name too
			r.row.Probes[probe] = true
		}
	}
	if !r.records {
		return r.row, nil
	}
	if h.Source == nil {
		return r.row, fault.Invalid.New("the index keeps no _source, and so has no records")
	}
	values := make([][]byte, len(r.fields))
	for i, field := range r.fields {
		if path, formatted := r.formatted[field.Name]; formatted {
			values[i] = recorded(field.Type, h.Fields[path])
		} else {
			values[i] = recorded(field.Type, h.find(r.columns[field.Name]))
		}
	}
	r.row.Record = r.layout.Append(r.row.Record[:0], values)
	return r.row, nil
}

// recorded returns a field's value for a record. Any field may have several values, which become a list.
func recorded(t rule.Type, found []json.RawMessage) []byte {
	var values [][]byte
	for _, item := range items(found...) {
		values = append(values, typed(t, item))
	}
	switch {
	case len(values) > 1 || t == rule.List && found != nil:
		return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
	case len(values) == 1:
		return values[0]
	default:
		return nil
	}
}

// typed converts a value to a type, because _source may have 12 for "12". A value that cannot be converted becomes NULL.
func typed(t rule.Type, value json.RawMessage) []byte {
	text := string(textOf(value))
	switch {
	case t == rule.Number || t == rule.Boolean:
	case value[0] == '"' || value[0] == '{':
		return value
	default:
		return encode(text)
	}
	number, isNumber := parseNumber(text)
	switch {
	case t == rule.Number && isNumber && value[0] != '"':
		return value
	case t == rule.Number && isNumber:
		return []byte(number.String())
	case t == rule.Boolean && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return []byte(strings.ToLower(text))
	case t == rule.Boolean && isNumber && (value[0] != '"' || text == "0" || text == "1"):
		return strconv.AppendBool(nil, !number.IsZero())
	default:
		return []byte("null")
	}
}
