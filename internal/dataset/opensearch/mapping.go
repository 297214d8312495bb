package opensearch

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/rule"
)

// index is one as the server describes it.
type index struct {
	Aliases map[string]struct {
		Filter  json.RawMessage
		Routing string `json:"search_routing"`
	}
	Mappings struct {
		property
		Source struct {
			Enabled            toggle
			Includes, Excludes []string
		} `json:"_source"`
	}
	Settings struct {
		MaxPage      int `json:"index.max_result_window,string"`
		MaxTerms     int `json:"index.max_terms_count,string"`
		MaxDocValues int `json:"index.max_docvalue_fields_search,string"`
		IgnoreAbove  int `json:"index.mapping.ignore_above,string"`
	}
}

// toggle is an option that is on unless it says false, with quotes or without.
type toggle struct{ off bool }

func (t *toggle) UnmarshalJSON(text []byte) error {
	t.off = strings.Trim(string(text), `"`) == "false"
	return nil
}

// property is a field or an object of a mapping.
type property struct {
	Type, Normalizer, Path  string
	Properties, Fields      map[string]property
	Index, Enabled, Dynamic toggle
	DocValues               toggle          `json:"doc_values"`
	NullValue               json.RawMessage `json:"null_value"`
	CopyTo                  []string        `json:"copy_to"`
	IgnoreAbove             int             `json:"ignore_above"`
	ScalingFactor           float64         `json:"scaling_factor"`
}

// column is how an index holds a field.
type column struct {
	kind         string // its type in the mapping
	path, source string // in queries, and in _source
	docValues    bool
	scale        float64
	// ignoreAbove, if set, is the length past which a value is only in _source. text is then the field, if any, that
	// every document with a value has.
	ignoreAbove int
	text        string
	inexact     string
}

const (
	keyword = "keyword"
	idField = "_id"
)

func (c column) is(kinds ...string) bool { return slices.Contains(kinds, c.kind) }

func (c column) integer() bool { return c.is("byte", "short", "integer", "long", "unsigned_long") }

func (c column) fieldType() rule.Type {
	switch {
	case c.integer() || c.is("double", "float", "half_float", "scaled_float"):
		return rule.Number
	case c.is("boolean"):
		return rule.Boolean
	case c.is("date", "date_nanos"):
		return rule.Datetime
	default:
		return rule.String
	}
}

// names lists the fields under an object, with dots.
func (p property) names(prefix string) (names []string) {
	for name, child := range p.Properties {
		if child.Properties != nil {
			names = append(names, child.names(prefix+name+".")...)
		} else if child.Type != "binary" && child.Type != "object" {
			names = append(names, prefix+name)
		}
	}
	return names
}

// copiesTo reports whether another field's values are indexed under that name too.
func (p property) copiesTo(name string) bool {
	for _, child := range p.Properties {
		if child.copiesTo(name) {
			return true
		}
	}
	return slices.Contains(p.CopyTo, name)
}

// column finds a field by its dotted name. It is not found where no document can have it.
func (i index) column(name string) (c column, found bool) {
	c = column{path: name, source: name}
	if name == idField {
		c.kind, c.inexact = idField, "_id serves only as the key"
		return c, true
	}
	at, steps := i.Mappings.property, strings.Split(name, ".")
	for n, step := range steps {
		if multi, ok := at.Fields[step]; ok && n == len(steps)-1 {
			c.source = strings.Join(steps[:n], ".")
			return i.holding(c, multi, at), true
		}
		child, ok := at.Properties[step]
		if !ok {
			c.inexact = "it is not in the mapping, and so is not indexed"
			return c, at.Dynamic.off || at.Enabled.off || at.Type == "flat_object" || at.Type == "flattened"
		}
		if child.Type == "nested" {
			c.inexact = "it is in a nested object"
		}
		if child.Properties != nil && at.Dynamic.off {
			child.Dynamic.off = true
		}
		at = child
	}
	if at.Type == "alias" {
		return i.column(at.Path)
	}
	best := i.holding(c, at, property{})
	for _, sub := range slices.Sorted(maps.Keys(at.Fields)) {
		c.path = name + "." + sub
		if other := i.holding(c, at.Fields[sub], at); best.inexact != "" && other.inexact == "" && best.fieldType() == rule.String && other.is(keyword) {
			best = other
		}
	}
	return best, true
}

// holding completes a column from its property, and that of which it is a multi-field.
func (i index) holding(c column, p, parent property) column {
	c.kind, c.docValues, c.scale = cmp.Or(p.Type, "object"), !p.DocValues.off, p.ScalingFactor
	if c.is(keyword) {
		c.ignoreAbove = cmp.Or(p.IgnoreAbove, i.Settings.IgnoreAbove)
	}
	if parent.Type == "text" && !parent.Index.off {
		c.text = c.source
	}
	switch {
	case c.inexact != "":
	case c.is("text", "match_only_text"):
		c.inexact = "it is analysed text with no plain keyword subfield: add one to the mapping, and reindex"
	case c.is("half_float") || c.fieldType() == rule.String && !c.is(keyword):
		c.inexact = "it is mapped as " + c.kind
	case p.Normalizer != "":
		c.inexact = "it has the normalizer " + p.Normalizer + ": add a keyword subfield with none, and reindex"
	case p.Index.off:
		c.inexact = "it is not indexed"
	case p.NullValue != nil && string(p.NullValue) != "null":
		c.inexact = "it has a null_value, which cannot be told from NULL"
	case i.Mappings.copiesTo(c.source):
		c.inexact = "other fields are copied to it"
	case c.ignoreAbove > 0 && !i.keeps(c.source):
		c.inexact = "it has ignore_above, and _source does not keep the longer values"
	}
	return c
}

// keeps reports whether _source has a field.
func (i index) keeps(name string) bool {
	covers := func(pattern string) bool {
		itself, _ := path.Match(pattern, name) // what is no pattern matches nothing
		within, _ := path.Match(pattern+".*", name)
		return itself || within
	}
	source := i.Mappings.Source
	return !source.Enabled.off && !slices.ContainsFunc(source.Excludes, covers) && (len(source.Includes) == 0 || slices.ContainsFunc(source.Includes, covers))
}
