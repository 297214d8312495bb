package statement

import "slices"

// Outline lists what some MySQL text may touch. It is read from the words alone, because no parser accepts the stored programs of both MySQL
// and MariaDB. So it may list too much: a name in it may be an alias or a keyword.
type Outline struct {
	// Names has every name. The tables and views that it uses are among them.
	Names []Name
	// Functions has the names that come before a parenthesis, and Procedures those that it CALLs.
	Functions, Procedures []Name
	Writes                []Write
	// Dynamic is set where it runs SQL that it makes at run time.
	Dynamic bool
	// Uses is the database that a USE statement selects.
	Uses string
	ZoneUse
}

// Name is the name of a table or a routine, in lower case.
type Name struct{ Database, Name string }

// Write is an INSERT, REPLACE, LOAD, UPDATE, DELETE or TRUNCATE.
type Write struct {
	// Events lists the trigger events that the write may fire.
	Events []string
	// Targets has the tables that it writes, among other names.
	Targets []Name
	// AllColumns is set for an insert that lists no columns.
	AllColumns bool
}

// OutlineOf reads a statement, or the definition of a view, a trigger or a routine.
func OutlineOf(sql string) Outline {
	o := Outline{ZoneUse: ZoneUse{Converted: map[string]bool{}}}
	for _, l := range lex(sql) {
		o.Names = append(o.Names, l.names()...)
		for i, x := range l {
			switch {
			case x.parts == nil:
			case l.is(i-1, "call"):
				o.Procedures = append(o.Procedures, x.name())
			case l.is(i+1, "("):
				o.Functions = append(o.Functions, x.name())
			case i == 1 && l.is(0, "use"):
				o.Uses = x.parts[0]
			}
			if write, ok := l.writeAt(i); ok {
				o.Writes = append(o.Writes, write)
			}
		}
		o.Dynamic = o.Dynamic || l.has("execute")
		o.read(l)
	}
	return o
}

// name reads a.b and a.b.c as the table b in the database a. If a.b is really a table and a column, no such database will be found.
func (x lexeme) name() Name {
	if len(x.parts) == 1 {
		return Name{Name: x.parts[0]}
	}
	return Name{x.parts[0], x.parts[1]}
}

func (l lexemes) names() (names []Name) {
	seen := map[Name]bool{}
	for _, x := range l {
		if x.parts != nil && !seen[x.name()] {
			names, seen[x.name()] = append(names, x.name()), true
		}
	}
	return names
}

func (l lexemes) writeAt(i int) (Write, bool) {
	switch {
	case l.is(i-1, "for", "key", "on", "before", "after", "or"): // as in FOR UPDATE, and CREATE OR REPLACE
		return Write{}, false
	case l.is(i, "update"):
		return Write{Events: []string{"UPDATE"}, Targets: l[i:l.until(i, "set")].names()}, true
	case l.is(i, "delete"):
		return Write{Events: []string{"DELETE"}, Targets: l[i:l.until(i, "where")].names()}, true
	case l.is(i+1, "("): // the functions INSERT, REPLACE and TRUNCATE
		return Write{}, false
	case l.is(i, "truncate"):
		return Write{Targets: l[i:].names()}, true
	case l.is(i, "insert", "replace"), l.is(i, "load") && l.is(i+1, "data", "xml"):
		end := l.insertTargetEnd(i)
		write := Write{Events: []string{"INSERT"}, Targets: l[i:end].names()}
		write.AllColumns = !l.is(end, "set") && (!l.is(end, "(") || l.is(end+1, "select", "with", "("))
		if l.is(i, "replace", "load") {
			write.Events = append(write.Events, "DELETE")
		}
		if slices.ContainsFunc(l[end:], func(x lexeme) bool { return x.word == "duplicate" }) {
			write.Events = append(write.Events, "UPDATE")
		}
		return write, true
	}
	return Write{}, false
}

// insertTargetEnd returns the index after the target table of the INSERT at i.
func (l lexemes) insertTargetEnd(i int) int {
	end := l.until(i, "(", "values", "set", "select", "with")
	if l.is(end-1, "partition") {
		_, end = l.items(end)
	}
	if l.is(end-1, "value") && !l.is(end-2, "into") { // VALUE is not reserved
		end--
	}
	return min(end, len(l))
}
