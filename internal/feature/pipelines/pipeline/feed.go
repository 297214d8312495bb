package pipeline

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

// The columns that a pipeline adds: to a group, the shard that a row is from, and under onDelete: mark, whether it is gone.
const shardColumn, deletedColumn = "_source", "_deleted"

// feedSeparator joins the names of a feed's two tables.
const feedSeparator = " <- "

// feed is one source table or one query, with the target table that it fills and its progress.
type feed struct {
	name     string // in the savepoint
	from, to string // from is "" for a query
	table    Table
	spec     *Spec
	progress
	// changed says that progress is to be saved.
	changed bool

	// now is the source as this attempt found it.
	now *Shape
	// withdrawn are the target's columns that it had filled until this attempt, and whose source the spec excludes.
	withdrawn []string
	layout
	// rejected has the keys that may have a rejected row.
	rejected map[string]bool
}

func feedsOf(spec *Spec, saved map[string]progress) (feeds []*feed) {
	for _, t := range spec.Tables {
		sources := t.From
		if t.Query != "" {
			sources = []string{""}
		}
		for _, from := range sources {
			f := &feed{from: from, to: spec.targetOf(t), table: t, spec: spec, rejected: map[string]bool{}}
			f.name = f.to + feedSeparator + from
			f.progress, feeds = saved[f.name], append(feeds, f)
		}
	}
	return feeds
}

func (f *feed) String() string {
	if f.from == "" {
		return "the query for " + f.to
	}
	return f.from
}

// logged reports whether the feed follows the log. Every other feed is copied by each run.
func (f *feed) logged() bool { return f.from != "" && f.spec.Mode != Full }

func (f *feed) live() bool { return f.logged() && f.Stopped == "" }

// copyingAll reports whether all its rows are to be copied, and not only a subset.
func (f *feed) copyingAll() bool { return f.Copying && !f.Partial() }

func (f *feed) grouped() bool { return len(f.table.From) > 1 }

func (f *feed) marks() bool { return f.from != "" && f.spec.OnDelete == MarkRow }

// keeps reports whether rows that are deleted in the source stay in the target.
func (f *feed) keeps() bool {
	if f.from == "" {
		return f.table.Write == Append || f.table.Write != Replace && len(f.table.Key) > 0
	}
	return f.spec.OnDelete == MarkRow || f.spec.OnDelete == KeepRow
}

// upserts reports whether a row replaces an existing row with the same key. Otherwise the duplicate is rejected.
func (f *feed) upserts() bool { return f.logged() || f.keeps() && f.table.Write != Append }

// fingerprint encodes the parts of the spec that decide the feed's columns. Savepoints store it, so its format must not change.
func (f *feed) fingerprint() string {
	terms, _ := json.Marshal([]any{f.table.Columns, f.spec.NameCase.of("Aa"), f.grouped(), f.marks()}) //nolint:errchkjson // plain values
	return string(terms)
}

// adopt resets the feed's progress, and takes the source's current shape as the one to copy.
func (f *feed) adopt() error {
	renamed, err := f.exclusionsIn(f.now)
	if err != nil {
		return err
	}
	shape := *f.now
	f.withdrawn = f.newlyExcluded(f.now)
	if f.table.Key != nil {
		shape.Key = f.table.Key
	}
	f.progress = progress{Shape: &shape, Renamed: renamed, Fingerprint: f.fingerprint(), Counters: f.Counters}
	f.Shape.Columns, f.changed = nil, true
	for _, c := range f.now.Columns {
		if err := f.addColumn(c); err != nil {
			return err
		}
	}
	for _, name := range shape.Key {
		if i := shape.Index(name); i < 0 {
			return fault.Invalid.New("key names %s, which it lacks: it has %s", name, names(shape.Columns))
		} else if f.Names[i] == "" {
			return fault.Invalid.New("the column %s is part of its key, and cannot be left out", name)
		}
	}
	if len(shape.Key) == 0 && f.upserts() {
		return fault.Invalid.New("it has no key, by which to find a row again: give it a primary key, or copy it in the mode full with onDelete: delete")
	}
	return nil
}

// checkColumns refuses a misspelling, which would copy a column that was to be left out. A shard may lack what another has,
// but not have it in another letter case.
func (f *feed) checkColumns(feeds []*feed) error {
	for name := range f.table.Columns {
		has := func(other *feed) bool {
			return other.to == f.to && other.Shape != nil &&
				slices.ContainsFunc(other.Shape.Columns, func(c Column) bool { return c.Name == name || other.Renamed[c.Name] == name })
		}
		alike := func(c Column) bool {
			_, named := f.table.Columns[c.Name]
			return !named && strings.EqualFold(c.Name, name)
		}
		if !has(f) && (!slices.ContainsFunc(feeds, has) || slices.ContainsFunc(f.Shape.Columns, alike)) {
			return fault.Invalid.New("columns names %s, which it lacks: it has %s", name, names(f.Shape.Columns))
		}
	}
	return nil
}

// addColumn adds a source column to the feed, and chooses its name in the target.
func (f *feed) addColumn(c Column) error {
	name, mapped := f.table.Columns[c.Name]
	if f.excludedAs(c.Name) != "" {
		name = ""
	} else if !mapped {
		name = f.spec.NameCase.of(c.Name)
	}
	const remedy = "name it otherwise under columns"
	switch problem := nameProblem(name); {
	case name == "":
	case c.Unfit != "":
		return fault.Invalid.New("the column %s cannot be mapped: %s; leave it out with columns: {%[1]s: null}", c.Name, c.Unfit)
	case problem != "":
		return fault.Invalid.New("the column %s: %s", problem, remedy)
	case slices.Contains(f.Names, name):
		return fault.Invalid.New("two of its columns would become %s: %s, or set nameCase: keep", name, remedy)
	}
	f.Shape.Columns, f.Names, f.changed = append(f.Shape.Columns, c), append(f.Names, name), true
	return nil
}

func names(columns []Column) string {
	all := make([]string, len(columns))
	for i, c := range columns {
		all[i] = c.Name
	}
	return strings.Join(all, ", ")
}

// compare returns the columns that a later shape of the source has added. broken describes a change that cannot be applied.
func (f *feed) compare(later *Shape) (added []Column, broken string) {
	if later.ID != "" && later.ID != f.Shape.ID {
		return nil, "another table has taken its name"
	}
	if later.Key != nil && !slices.Equal(later.Key, f.Shape.Key) {
		return nil, fmt.Sprintf("its key has changed from (%s) to (%s)", strings.Join(f.Shape.Key, ", "), strings.Join(later.Key, ", "))
	}
	known := map[int]bool{}
	for i, c := range f.Shape.Columns {
		j := successor(c, later)
		known[j] = true
		switch {
		case f.Names[i] == "", j < 0 && c.Unlogged && later.ID == "":
		case j < 0, later.Columns[j].Name != c.Name:
			return nil, "its column " + c.Name + " has been dropped or renamed"
		case later.Columns[j].Native != c.Native:
			return nil, fmt.Sprintf("the type of its column %s has changed from %s to %s", c.Name, c.Native, later.Columns[j].Native)
		}
	}
	for j, c := range later.Columns {
		if !known[j] {
			added = append(added, c)
		}
	}
	// PostgreSQL's log has only names, but lists columns in the order in which they were added.
	last := len(later.Columns) - len(added)
	if later.ID == "" && f.Shape.numbered() && (f.reordered(later) || !slices.Equal(added, later.Columns[last:])) {
		return nil, "one of its columns has been renamed, or dropped and added again"
	}
	if lost := f.lostExcluded(later); lost != "" {
		// A column that has taken the excluded one's name is excluded too.
		if added = slices.DeleteFunc(added, func(c Column) bool { return c.Name == lost }); len(added) > 0 {
			return nil, fmt.Sprintf("its new column %s may be the excluded column %s under another name", added[0].Name, lost)
		}
	}
	return added, ""
}

// reordered reports whether the feed's columns have changed places in a later shape.
func (f *feed) reordered(later *Shape) bool {
	var places []int
	for _, c := range f.Shape.Columns {
		if j := successor(c, later); j >= 0 && !c.Unlogged {
			places = append(places, j)
		}
	}
	return !slices.IsSorted(places)
}

// arrange puts the feed's columns in the order of a later shape, and drops those that the shape lacks. MySQL's log identifies
// columns only by their order.
func (f *feed) arrange(later *Shape) {
	var (
		columns []Column
		names   []string
	)
	for _, c := range later.Columns {
		i := f.Shape.Index(c.Name)
		columns, names = append(columns, f.Shape.Columns[i]), append(names, f.Names[i])
	}
	for i, c := range f.Shape.Columns {
		if c.Unlogged && later.Index(c.Name) < 0 {
			columns, names = append(columns, c), append(names, f.Names[i])
		}
	}
	f.Shape.Columns, f.Names, f.changed = columns, names, true
}

// stop makes the feed ignore all changes until a resync.
func (f *feed) stop(reason string) { f.Stopped, f.Copying, f.changed = reason, false, true }
