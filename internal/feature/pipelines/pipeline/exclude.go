package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// A column that the spec excludes stays excluded under any name. Where the source tells which column was renamed, the feed
// follows the rename. Where it does not, a column that may be the excluded one is not copied until the spec names it.

// excludedAs returns the name under which the spec excludes one of the source's columns, or "" if it does not.
func (f *feed) excludedAs(column string) string {
	for _, name := range []string{f.Renamed[column], column} {
		if to, named := f.table.Columns[name]; named && to == "" {
			return name
		}
	}
	return ""
}

func (f *feed) excludes() bool {
	return slices.ContainsFunc(f.Shape.Columns, func(c Column) bool { return f.excludedAs(c.Name) != "" })
}

// successor returns the place in a later shape of a column that may have been renamed, or -1.
func successor(c Column, later *Shape) int {
	if i := slices.IndexFunc(later.Columns, func(l Column) bool { return l.Was == c.Name || c.Number != 0 && l.Number == c.Number }); i >= 0 {
		return i
	}
	i := later.Index(c.Name)
	if i >= 0 && (later.Columns[i].Was != "" || c.Number != 0 && later.Columns[i].Number != 0) { // another has taken its name
		return -1
	}
	return i
}

// lostExcluded names an excluded column that a later shape lacks, or is "".
func (f *feed) lostExcluded(later *Shape) string {
	for _, c := range f.Shape.Columns {
		if f.excludedAs(c.Name) != "" && successor(c, later) < 0 && (!c.Unlogged || later.ID != "") {
			return c.Name
		}
	}
	return ""
}

// followRenames gives the feed's columns the names and numbers that they have in a later shape, which compare has accepted.
// It reports whether a name has changed.
func (f *feed) followRenames(later *Shape) (renamed bool) {
	origins := map[string]string{}
	for i, c := range f.Shape.Columns {
		j := successor(c, later)
		if j < 0 { // it has been dropped, and perhaps added again
			j = later.Index(c.Name)
		}
		is := c
		if j >= 0 {
			is.Name, is.Number = later.Columns[j].Name, max(c.Number, later.Columns[j].Number)
		}
		if origin := f.excludedAs(c.Name); origin != "" && origin != is.Name {
			origins[is.Name] = origin
		}
		f.Shape.Columns[i], f.changed, renamed = is, f.changed || is != c, renamed || is.Name != c.Name
	}
	f.Renamed = origins
	return renamed
}

// identify numbers the new columns of a shape from PostgreSQL's log, which has only their names. It asks the catalogue before a
// row of that shape is written, since an excluded column may have taken any name. broken says why the feed cannot go on.
func (a *attempt) identify(ctx context.Context, f *feed, logged *Shape) (_ *Shape, broken string, err error) {
	if !f.Shape.numbered() || !f.excludes() {
		return logged, "", nil
	}
	now, broken, err := a.describe(ctx, f)
	if err == nil && broken == "" {
		_, broken = f.compare(now)
	}
	if err != nil || broken != "" {
		return nil, broken, err
	}
	shape := &Shape{Name: logged.Name, Columns: slices.Clone(logged.Columns)}
	for i, c := range shape.Columns {
		if f.Shape.Index(c.Name) >= 0 {
			continue
		}
		j := now.Index(c.Name)
		if j < 0 {
			return nil, "its column " + c.Name + " has been dropped or renamed", nil
		}
		shape.Columns[i].Number = now.Columns[j].Number
	}
	return shape, "", nil
}

// exposes reports whether reading the feed's columns by their names, from a table as it is now, could read an excluded one.
// A source that numbers its columns checks that itself.
func (f *feed) exposes(now *Shape) bool {
	return !f.Shape.numbered() && f.excludes() && (f.lostExcluded(now) != "" || f.reordered(now))
}

// exclusionsIn maps the feed's excluded columns to the source's current columns, where no log tells what happened in between.
// It returns the new value of Renamed.
func (f *feed) exclusionsIn(now *Shape) (map[string]string, error) {
	origins := map[string]string{}
	if f.Shape == nil {
		return origins, nil
	}
	var uncertain []int
	for i, c := range f.Shape.Columns {
		origin := f.excludedAs(c.Name)
		if origin == "" || f.Names[i] != "" {
			continue
		}
		j := -1
		if c.Number != 0 && now.ID == f.Shape.ID {
			j = successor(c, now)
		}
		if j < 0 {
			j, uncertain = now.Index(c.Name), append(uncertain, i)
		}
		if j >= 0 {
			origins[now.Columns[j].Name] = origin
		}
	}
	for j, c := range now.Columns {
		if _, named := f.table.Columns[c.Name]; named || origins[c.Name] != "" {
			continue
		}
		for _, i := range uncertain {
			if f.mayHaveBecome(i, now, j) {
				return nil, fault.Invalid.New("its column %s may be the excluded column %s under another name: add `%[1]s: null` to columns to leave "+
					"it out, or `%[1]s: %[3]s` to copy it", c.Name, f.Shape.Columns[i].Name, f.spec.NameCase.of(c.Name))
			}
		}
	}
	maps.DeleteFunc(origins, func(name, origin string) bool { return name == origin })
	return origins, nil
}

// mayHaveBecome reports whether renames could have turned the feed's column i into the column j of a later shape.
func (f *feed) mayHaveBecome(i int, later *Shape, j int) bool {
	was, is := f.Shape.Columns[i], later.Columns[j]
	if f.Shape.Index(is.Name) >= 0 { // two names may have been swapped
		return i == j && f.reordered(later)
	}
	return i == j || is.Native == was.Native || later.Index(was.Name) < 0
}

// newlyExcluded returns the target's names of the columns that the feed has copied, and that the spec excludes under the name
// they had or the name they have now.
func (f *feed) newlyExcluded(now *Shape) (names []string) {
	for i, name := range f.Names {
		c := f.Shape.Columns[i]
		j := successor(c, now)
		if name != "" && (f.excludedAs(c.Name) != "" || j >= 0 && now.ID == f.Shape.ID && f.excludedAs(now.Columns[j].Name) != "") {
			names = append(names, name)
		}
	}
	return names
}

// eraseExcluded removes the values of a feed's withdrawn columns from its rejected rows, and from the rows that no copy replaces.
// A table of the user's may have values there that the pipeline did not write, so it is left as it is.
func (a *attempt) eraseExcluded(ctx context.Context, f *feed, table *targetTable) error {
	for _, name := range f.withdrawn {
		err := a.target.exec(ctx, `update `+a.target.name(rejectedTable)+` set fields[array_position(columns, $3)] = null
			where pipeline = $1 and feed = $2 and $3 = any (columns)`, a.Route.ID, f.name, name)
		if err != nil {
			return err
		}
		if table == nil || !f.keeps() && (f.Copying || !f.logged()) {
			continue
		}
		switch _, there := table.column(name); {
		case !there:
		case !a.owns(f, table) && !f.grouped():
			a.task.Log().WarnContext(ctx, fmt.Sprintf("the pipeline did not make %s.%s, so it leaves the values in the excluded column %s: "+
				"drop that column to be rid of them", a.Route.Schema, f.to, name))
		default:
			err := a.target.exec(ctx, fmt.Sprintf(`update %s set %s = null where num_nonnulls(%[2]s) > 0 and %s`, a.target.name(f.to), connect.QuoteName(name), f.ownRows()))
			if err != nil {
				return wrap("erase the values of the excluded column "+name+", or drop that column in the target", err)
			}
		}
	}
	return nil
}
