package record

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

const versionMark = "__VERSION_"

// Layout says where a file has each column of its type.
type Layout struct {
	Type *Type
	// Warning is set for a layout newer than is known.
	Warning string
	// Ignored are the headers that name no column of the type, as the file spells them.
	Ignored []string

	columns      map[int]int // from the sheet's column to the type's
	header       sheet.Row
	row          int // the header's
	duplicateErr error
}

// Label returns the column's header in a file.
func (c Column) Label() string { return cmp.Or(c.Header, c.Name) }

// Headers returns the headers that a file of the type is written with. The last is the version mark, over an empty column.
func (t *Type) Headers() []string {
	var labels []string
	for _, column := range t.Columns {
		labels = append(labels, column.Label())
	}
	return append(labels, versionMark+strconv.Itoa(t.Version))
}

// IsFlag reports whether the column holds yes or no.
func (c Column) IsFlag() bool { return c.format == flag{} }

// IsTime reports whether the column holds times.
func (c Column) IsTime() bool { return c.format == datetime{} }

// headers maps, for each type, every folded name of a column to the column's index.
var headers = func() map[*Type]map[string]int {
	all := map[*Type]map[string]int{}
	for _, t := range Types() {
		all[t] = map[string]int{}
		for index, column := range t.Columns {
			for _, name := range []string{column.Name, column.Header, column.Alias} {
				all[t][foldHeader([]byte(name))] = index
			}
		}
		delete(all[t], "")
	}
	return all
}()

// foldHeader removes from a header what people vary: letter case, character width, spaces, and marks such as * and :.
func foldHeader(header []byte) string {
	const longest = 200
	if len(header) > longest {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune("_-*:", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, width.Fold.String(string(header)))
}

// isHeader reports whether a text names one of the type's columns. Text with a digit, as most keys and URLs have, never does.
func (t *Type) isHeader(text []byte) bool {
	if bytes.ContainsAny(text, "0123456789") {
		return false
	}
	_, known := headers[t][foldHeader(text)]
	return known
}

// MinHeaders is how many known headers a file has at least: its key and one more.
const MinHeaders = 2

// IsHeader reports whether a text names a column of any type.
func IsHeader(text []byte) bool {
	return slices.ContainsFunc(Types(), func(t *Type) bool { return t.isHeader(text) })
}

func (t *Type) layout(header sheet.Row) *Layout {
	l, seen := &Layout{Type: t, header: header, row: header.Number, columns: map[int]int{}}, map[int]int{}
	for _, cell := range header.Cells {
		if number, ok := strings.CutPrefix(string(cell.Value), versionMark); ok {
			if version, err := strconv.Atoi(number); err == nil && version > t.Version {
				l.Warning = fmt.Sprintf("its layout is version %d, and the newest known is %d: unknown columns were ignored",
					version, t.Version)
			}
			continue
		}
		index, known := headers[t][foldHeader(cell.Value)]
		if !known {
			l.Ignored = append(l.Ignored, excerpt(cell.Shown()))
			continue
		}
		if first, ok := seen[index]; ok {
			l.duplicateErr = fault.Invalid.New("the header %s is there twice, in cells %s%d and %s%[3]d: remove one of the columns",
				t.Columns[index].Label(), sheet.ColumnName(first), l.row, sheet.ColumnName(cell.Column))
			continue
		}
		seen[index], l.columns[cell.Column] = cell.Column, index
	}
	return l
}

// Columns lists the names of the type's columns that the file has.
func (l *Layout) Columns() (names []string) {
	for index, column := range l.Type.Columns {
		if l.has(index) {
			names = append(names, column.Name)
		}
	}
	return names
}

func (l *Layout) has(index int) bool {
	for _, found := range l.columns {
		if found == index {
			return true
		}
	}
	return false
}

// missingHeader says which header the file lacks to be of the layout's type, or returns nil.
func (l *Layout) missingHeader() error {
	t := l.Type
	switch {
	case !l.has(0):
		return fault.Invalid.New("row %d lacks the header %s (%s), the key of a %s file", l.row, t.Columns[0].Header, t.Columns[0].Name, t.Name)
	case t.IsTag() && !l.has(t.index(tagList)):
		// Without this column, the file would clear every list of tags.
		return fault.Invalid.New("row %d lacks the header 标签 (tags), which a %s file needs", l.row, t.Name)
	case len(l.columns) < MinHeaders:
		return fault.Invalid.New("row %d has no header of a %s file but its key", l.row, t.Name)
	}
	return nil
}

// fitsBetter reports whether l, which lacks no header, fits a file better than other.
func (l *Layout) fitsBetter(other *Layout) bool {
	return len(l.columns) > len(other.columns) || len(l.columns) == len(other.columns) && other.missingHeader() != nil
}

// bestLayouts returns the layouts that recognize the most headers, among those that lack no required header.
func bestLayouts(header sheet.Row) []*Layout {
	var best []*Layout
	for _, t := range Types() {
		switch l := t.layout(header); {
		case l.missingHeader() != nil:
		case len(best) == 0 || len(l.columns) > len(best[0].columns):
			best = []*Layout{l}
		case len(l.columns) == len(best[0].columns):
			best = append(best, l)
		}
	}
	return best
}

// Layout finds the type's columns by their headers. Types share headers, so a file that fits another type better is
// refused even where it has this one's key.
func (t *Type) Layout(header sheet.Row) (*Layout, error) {
	l, best := t.layout(header), bestLayouts(header)
	if len(best) > 0 && best[0].fitsBetter(l) {
		return nil, fault.Invalid.New("wrong type: it has the headers of a %s file, not of a %s file", best[0].Type.Name, t.Name)
	}
	if err := cmp.Or(l.missingHeader(), l.duplicateErr); err != nil {
		return nil, err
	}
	return l, nil
}

// Detect identifies a file's type by its headers.
func Detect(header sheet.Row) (*Type, error) {
	best := bestLayouts(header)
	if len(best) == 0 {
		return nil, fault.Invalid.New("its first rows have the headers of no job, company, job_tag or company_tag file")
	}
	for _, t := range Types() {
		// Jobs without their key would otherwise pass for companies.
		if l := t.layout(header); len(l.columns) > len(best[0].columns) {
			return nil, l.missingHeader()
		}
	}
	if len(best) > 1 {
		return nil, fault.Invalid.New("the headers fit both %s and %s: say which with --type", best[0].Type.Name, best[1].Type.Name)
	}
	return best[0].Type, nil
}
