package opensearch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/core/rule"
)

// column describes how one index stores a field.
type column struct {
	kind         string // its type in the mapping, or keyword for the types that hold exact text in other ways
	path, source string // in queries, and in _source
	docValues    bool
	scale        float64
	// ignoreAbove, if set, is the length past which a value is not indexed, and is only in _source. text, if set, is the parent
	// text field, which exists in every document that has a value.
	ignoreAbove int
	text        string
	inexact     string
	// scanned is set on a keyword whose own queries are exact only for equality. A script on its doc values does the other tests.
	scanned bool
	// computed is set where a script of the mapping gives the values, so that _source does not have them.
	computed bool
	// constant is the value of every document, where isConstant is set.
	constant   string
	isConstant bool
	// scalar is set where an object under the field's name in _source belongs to other fields, as {"time": {"max": 9}}
	// belongs to time.max and not to time.
	scalar bool
}

const (
	keyword = "keyword"
	idField = "_id"
)

func (c column) is(kinds ...string) bool { return slices.Contains(kinds, c.kind) }

func (c column) integer() bool { return c.is("byte", "short", "integer", "long", "unsigned_long") }

func (c column) analysed() bool { return c.is("text", "match_only_text") }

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

// column finds a field by its full name. found is false if no document of the index can have the field.
func (m *mapping) column(name string) (c column, found bool) {
	if name == idField {
		return column{kind: idField, path: name, source: name, inexact: "_id serves only as the key"}, true
	}
	e, mapped := m.entries[name]
	switch {
	case name == "":
		return column{}, false
	case !mapped:
		return m.unmapped(name)
	case e.Type == "alias":
		return m.column(e.Path)
	}
	best := m.columnAt(name, e)
	for _, sub := range slices.Sorted(maps.Keys(e.Fields)) {
		path := name + "." + sub
		other := m.columnAt(path, m.entries[path])
		if best.inexact != "" && best.fieldType() == rule.String && other.inexact == "" && other.is(keyword) && other.source == name {
			best = other
		}
	}
	return best, true
}

// unmapped finds a field that the mapping does not list under that name.
func (m *mapping) unmapped(name string) (c column, found bool) {
	for _, object := range m.passthrough {
		if _, mapped := m.entries[object+"."+name]; mapped {
			return m.column(object + "." + name)
		}
	}
	container := m.container(name)
	if container.Type == "flattened" {
		container.source = name
		return m.columnAt(name, container), true
	}
	c = column{path: name, source: name, inexact: "it is not in the mapping, and so is not indexed"}
	if m.hasNoRoomFor(name) {
		c.inexact = "it is not indexed, since the mapping has reached index.mapping.total_fields.limit"
		return c, true
	}
	return c, container.Dynamic.ignores() || container.Type == "flat_object"
}

// columnAt describes the column that queries name by path. For a key of a flattened field, e is that field's entry.
func (m *mapping) columnAt(path string, e entry) column {
	c := column{
		kind: cmp.Or(e.Type, "object"), path: path, source: e.source, inexact: e.inexact,
		docValues: !e.DocValues.off, scale: e.ScalingFactor, computed: e.Script != nil,
	}
	_, mapped := m.entries[path]
	// OpenSearch's wildcard type has given wrong answers, and may have no doc values.
	if c.is("wildcard") && m.elasticsearch || c.is("flattened") && !mapped || c.is(keyword) && e.runtime {
		c.kind, c.scanned = keyword, true
	}
	var limited bool
	switch {
	case c.is("constant_keyword"): // whose doc values on OpenSearch are the name of the index
		c.kind, c.docValues, c.isConstant = keyword, false, e.Value != nil
		if c.isConstant {
			c.constant = string(textOf(e.Value))
		}
	case c.is(keyword) && !e.runtime:
		c.ignoreAbove, limited = m.ignoreAbove(e.property)
	}
	c.scalar = mapped && (c.is(keyword) || c.analysed() || c.fieldType() != rule.String)
	if parent := m.entries[e.source]; path != e.source && parent.Type == "text" && !parent.Index.off {
		c.text = c.source
	}
	switch {
	case c.inexact != "":
	case c.analysed():
		c.inexact = "it is analysed text with no plain keyword subfield: add one to the mapping, and reindex"
	case c.is("half_float") || c.fieldType() == rule.String && !c.is(keyword):
		c.inexact = "it is mapped as " + c.kind
	case e.Normalizer != "":
		c.inexact = "it has the normalizer " + e.Normalizer + ": add a keyword subfield with none, and reindex"
	case e.Index.off && (!m.elasticsearch || !c.docValues || c.scanned), limited && c.ignoreAbove == 0: // Elasticsearch can search doc values
		c.inexact = "it is not indexed"
	case c.scanned && !c.docValues:
		c.inexact = "it is mapped as " + e.Type + " with no doc values"
	case e.NullValue != nil && string(e.NullValue) != "null":
		c.inexact = "it has a null_value, which cannot be told from NULL"
	case m.copyTargets[c.source] && !e.runtime:
		c.inexact = "other fields are copied to it"
	case limited && (c.computed || !m.keeps(c.source)):
		c.inexact = "it has ignore_above, and _source does not keep the longer values"
	}
	return c
}
