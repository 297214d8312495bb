package opensearch

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// index is an index as the server describes it.
type index struct {
	Aliases map[string]struct {
		Filter  json.RawMessage
		Routing string `json:"search_routing"`
	}
	Mappings struct {
		property
		Runtime map[string]property
		// Prefixes holds the options of objects in a columnar index, whose mapping has only their fields.
		Prefixes map[string]struct {
			property
			Passthrough *int
		} `json:"prefix_properties"`
		Source struct {
			Enabled            toggle
			Mode               string
			Includes, Excludes []string
		} `json:"_source"`
	}
	Settings struct {
		Mode         string `json:"index.mode"`
		SourceMode   string `json:"index.mapping.source.mode"`
		Shards       int    `json:"index.number_of_shards,string"`
		MaxPage      int    `json:"index.max_result_window,string"`
		MaxTerms     int    `json:"index.max_terms_count,string"`
		MaxDocValues int    `json:"index.max_docvalue_fields_search,string"`
		MaxFields    int    `json:"index.mapping.total_fields.limit,string"`
		// IgnoresExtraFields is "true" where a document may have fields for which the mapping has no room.
		IgnoresExtraFields string `json:"index.mapping.total_fields.ignore_dynamic_beyond_limit"`
		IgnoreAbove        *int   `json:"index.mapping.ignore_above,string"`
	}
}

// toggle is an option that is on unless it is false or "false".
type toggle struct{ off bool }

func (t *toggle) UnmarshalJSON(text []byte) error {
	t.off = strings.Trim(string(text), `"`) == "false"
	return nil
}

// dynamic says what an object does with a field that is not in the mapping. It is "" where the object inherits that.
type dynamic string

func (d *dynamic) UnmarshalJSON(text []byte) error {
	*d = dynamic(strings.Trim(string(text), `"`))
	return nil
}

// ignores reports whether a document can have a field that the mapping lacks.
func (d dynamic) ignores() bool {
	return !slices.Contains([]dynamic{"", "true", "runtime", "strict", "strict_allow_templates"}, d)
}

// property is a field or an object of a mapping.
type property struct {
	Type, Normalizer, Path string
	Properties, Fields     map[string]property
	Index, Enabled         toggle
	Dynamic                dynamic
	Priority               int
	Script, Value          json.RawMessage
	DocValues              toggle          `json:"doc_values"`
	NullValue              json.RawMessage `json:"null_value"`
	CopyTo                 []string        `json:"copy_to"`
	IgnoreAbove            *int            `json:"ignore_above"`
	ScalingFactor          float64         `json:"scaling_factor"`
}

func (p property) isObject() bool {
	return slices.Contains([]string{"", "object", "nested", "passthrough", "composite"}, p.Type)
}

// mapping is an index with its properties listed by their full names. A dot in a full name may stand for an object, or may
// be part of one property's name, as it is under `subobjects: false`. Queries do not tell the two apart.
type mapping struct {
	index
	name          string
	elasticsearch bool
	entries       map[string]entry
	copyTargets   map[string]bool
	// passthrough lists the objects whose fields can also be named without them, by falling priority.
	passthrough []string
}

// entry is a property, with what it inherits from the objects around it.
type entry struct {
	property
	source  string // its name in _source, which for a multi-field is that of its parent
	inexact string
	runtime bool
	// listed is set on the fields that a dataset has when it declares none.
	listed bool
}

func newMapping(indexName string, i index, elasticsearch bool) *mapping {
	m := &mapping{index: i, name: indexName, elasticsearch: elasticsearch, entries: map[string]entry{}, copyTargets: map[string]bool{}}
	for name, prefix := range i.Mappings.Prefixes {
		if prefix.Passthrough != nil {
			prefix.Type, prefix.Priority = "passthrough", *prefix.Passthrough
		}
		m.add(name, prefix.property, entry{property: i.Mappings.property})
	}
	m.add("", i.Mappings.property, entry{})
	for name, p := range i.Mappings.Runtime {
		m.addRuntime(name, p)
	}
	slices.SortFunc(m.passthrough, func(a, b string) int { return cmp.Compare(m.entries[b].Priority, m.entries[a].Priority) })
	return m
}

// add lists a property and everything in it. The root has the name "".
func (m *mapping) add(name string, p property, parent entry) {
	e := entry{property: p, source: name, inexact: parent.inexact, listed: !p.isObject() && p.Type != "binary"}
	e.Dynamic = cmp.Or(p.Dynamic, parent.Dynamic)
	switch {
	case p.Enabled.off || parent.Enabled.off:
		e.Enabled.off, e.Dynamic, e.inexact = true, "false", "it is in an object with enabled: false, and so is not indexed"
	case p.Type == "nested":
		e.inexact = "it is in a nested object"
	case p.Type == "passthrough":
		m.passthrough = append(m.passthrough, name)
	}
	m.entries[name] = e
	for _, target := range p.CopyTo {
		m.copyTargets[target] = true
	}
	for sub, multi := range p.Fields {
		m.entries[name+"."+sub] = entry{property: multi, source: name, inexact: e.inexact}
	}
	if name != "" {
		name += "."
	}
	for child, inner := range p.Properties {
		m.add(name+child, inner, e)
	}
}

// addRuntime lists a runtime field, which hides a mapped field of its name. A new field with a script is read only if it is
// declared, since such scripts are slow and often fail on documents that their authors did not think of.
func (m *mapping) addRuntime(name string, p property) {
	if p.Type != "composite" {
		listed := m.entries[name].listed || p.Script == nil && p.Type != "lookup"
		m.entries[name] = entry{property: p, source: name, runtime: true, listed: listed}
		return
	}
	for sub, inner := range p.Fields {
		inner.Script = p.Script
		m.addRuntime(name+"."+sub, inner)
	}
}

// container returns the innermost object or flattened field that would contain a name.
func (m *mapping) container(name string) entry {
	for {
		name = name[:max(0, strings.LastIndexByte(name, '.'))]
		if e, ok := m.entries[name]; name == "" || ok && (e.isObject() || e.Type == "flattened" || e.Type == "flat_object") {
			return e
		}
	}
}

// Elasticsearch's defaults, which the settings of an index do not show.
const (
	defaultMaxFields  = 1000
	logsdbIgnoreAbove = 8191
)

func (m *mapping) isLogsDB() bool { return strings.HasPrefix(m.Settings.Mode, "logsdb") }

// hasNoRoomFor reports whether the index would take a document with a new field of that name, and not map the field.
func (m *mapping) hasNoRoomFor(name string) bool {
	ignores := m.Settings.IgnoresExtraFields == "true" || m.Settings.IgnoresExtraFields == "" && m.isLogsDB()
	needed := strings.Count(name, ".") + 2 // its objects, itself and a keyword subfield
	return ignores && len(m.entries)+needed > cmp.Or(m.Settings.MaxFields, defaultMaxFields)
}

// ignoreAbove returns the length past which a keyword's values are not indexed, if there is one.
func (m *mapping) ignoreAbove(p property) (length int, limited bool) {
	switch given := cmp.Or(p.IgnoreAbove, m.Settings.IgnoreAbove); {
	case given != nil:
		return *given, true
	case m.isLogsDB():
		return logsdbIgnoreAbove, true
	default:
		return 0, false
	}
}

// keeps reports whether _source has a field.
func (m *mapping) keeps(name string) bool {
	covers := func(pattern string) bool {
		itself, _ := path.Match(pattern, name) // what is no pattern matches nothing
		within, _ := path.Match(pattern+".*", name)
		return itself || within
	}
	source := m.Mappings.Source
	if source.Enabled.off || strings.EqualFold(cmp.Or(m.Settings.SourceMode, source.Mode), "disabled") {
		return false
	}
	return !slices.ContainsFunc(source.Excludes, covers) && (len(source.Includes) == 0 || slices.ContainsFunc(source.Includes, covers))
}
