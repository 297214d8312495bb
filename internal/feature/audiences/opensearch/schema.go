package opensearch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// The servers' defaults, which an index may lower.
const (
	defaultMaxPage      = 10_000
	defaultMaxTerms     = 65_536
	defaultMaxDocValues = 100
)

// schema describes a dataset's key and fields over all its indices.
type schema struct {
	key     fieldColumns
	fields  []rule.Field
	columns map[string]fieldColumns // by field
	// formatted are the date fields that a record takes from doc values, since _source may have them in any format.
	formatted map[string]string
	// mayBeFiltered is set if the table may be an alias that shows only some documents.
	mayBeFiltered                   bool
	indexCount, shards              int
	maxPage, maxTerms, maxDocValues int
}

// fieldColumns lists the different ways in which the indices store one field. If all indices agree, it has one item.
type fieldColumns []indexColumn

type indexColumn struct {
	column
	indices []string // in order
}

// docValues returns the path under which every index has the field's doc values, or "" if there is none.
func (h fieldColumns) docValues() string {
	if slices.ContainsFunc(h, func(each indexColumn) bool { return !each.docValues || each.inexact != "" || each.path != h[0].path }) {
		return ""
	}
	return h[0].path
}

// in returns the field's column in an index.
func (h fieldColumns) in(index string) (c column, found bool) {
	for _, each := range h {
		if _, found := slices.BinarySearch(each.indices, index); found {
			return each.column, true
		}
	}
	return column{}, false
}

// computed lists the paths whose values come from a script and not from _source: the key's and, if records is set, the fields'.
func (s *schema) computed(records bool) []string {
	read := s.key
	if records {
		read = slices.Concat(append(slices.Collect(maps.Values(s.columns)), read)...)
	}
	paths := map[string]bool{}
	for _, each := range read {
		if each.computed {
			paths[each.path] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

// locate finds a field in each mapping. The mappings must be sorted by name.
func locate(name string, mappings []*mapping) (h fieldColumns) {
	for _, m := range mappings {
		c, found := m.column(name)
		if i := slices.IndexFunc(h, func(each indexColumn) bool { return each.column == c }); found && i >= 0 {
			h[i].indices = append(h[i].indices, m.name)
		} else if found {
			h = append(h, indexColumn{c, []string{m.name}})
		}
	}
	return h
}

func describe(d dataset.Dataset, mappings []*mapping) (*schema, error) {
	s := &schema{
		fields: slices.Clone(d.Fields), columns: map[string]fieldColumns{}, formatted: map[string]string{}, indexCount: len(mappings),
		maxPage: defaultMaxPage, maxTerms: defaultMaxTerms, maxDocValues: defaultMaxDocValues,
	}
	listed := map[string]bool{}
	for _, m := range mappings {
		for name, e := range m.entries {
			if e.listed {
				listed[name] = true
			}
		}
		for _, alias := range m.Aliases {
			s.mayBeFiltered = s.mayBeFiltered || m.name != d.Table && (alias.Filter != nil || alias.Routing != "")
		}
		s.shards += m.Settings.Shards
		s.maxPage = min(s.maxPage, cmp.Or(m.Settings.MaxPage, defaultMaxPage))
		s.maxTerms = min(s.maxTerms, cmp.Or(m.Settings.MaxTerms, defaultMaxTerms))
		s.maxDocValues = min(s.maxDocValues, cmp.Or(m.Settings.MaxDocValues, defaultMaxDocValues))
	}
	names := slices.Sorted(maps.Keys(listed))
	if s.key = locate(d.Key, mappings); s.key == nil {
		return nil, dataset.NoColumn("key", d.Key, d.Table, append([]string{idField}, names...))
	}
	for _, h := range s.key {
		if !h.is(idField) && (h.inexact != "" || !h.is(keyword) && !h.integer()) {
			return nil, dataset.Mismatch("key", "%s cannot be the key, which is _id, a keyword or an integer: in %s, %s",
				d.Key, h.indices[0], cmp.Or(h.inexact, "it is mapped as "+h.kind))
		}
	}
	for _, name := range names {
		if len(d.Fields) == 0 && name != dataset.TagsField {
			s.fields = append(s.fields, rule.Field{Name: name})
		}
	}
	for i := range s.fields {
		name := cmp.Or(s.fields[i].Column, s.fields[i].Name)
		h := locate(name, mappings)
		if h == nil {
			return nil, dataset.NoColumn(fmt.Sprintf("fields[%d].column", i), name, d.Table, names)
		}
		if err := s.add(&s.fields[i], h); err != nil {
			return nil, dataset.Mismatch(fmt.Sprintf("fields[%d].type", i), "%s", err)
		}
	}
	return s, nil
}

// add adds a field to the schema. It infers the type of a field that was not declared, and marks a field that no rule may test.
func (s *schema) add(field *rule.Field, h fieldColumns) error {
	other := slices.IndexFunc(h, func(each indexColumn) bool { return each.fieldType() != h[0].fieldType() })
	if field.Type == "" && other >= 0 {
		field.Type = rule.String
		field.Inexact = fmt.Sprintf("it is mapped as %s in %s and as %s in %s: declare its type",
			h[0].kind, h[0].indices[0], h[other].kind, h[other].indices[0])
	}
	field.Type = cmp.Or(field.Type, h[0].fieldType())
	for _, each := range h {
		why, own := each.inexact, each.fieldType()
		switch t := field.Type; {
		case own == t, t == rule.List && (own == rule.String || each.integer()), t == rule.Boolean && (own == rule.Number || own == rule.String):
		case t == rule.Number && own == rule.String && each.docValues:
		case t == rule.String, t == rule.List, own == rule.String:
			why = cmp.Or(why, fmt.Sprintf("it is declared as a %s and mapped as %s", t, each.kind))
		default:
			return fmt.Errorf("%s is mapped as %s in %s, which cannot be read as a %s", each.source, each.kind, each.indices[0], t)
		}
		if why != "" && field.Inexact == "" {
			field.Inexact = "in " + each.indices[0] + ", " + why
		}
	}
	if path := h.docValues(); path != "" && other < 0 && h[0].fieldType() == rule.Datetime && field.Type == rule.Datetime && len(s.formatted) < s.maxDocValues-1 {
		s.formatted[field.Name] = path
	}
	s.columns[field.Name] = h
	return nil
}
