package statement

import "slices"

// ZoneUse is the part of an Outline that says where the session's zone could change the result. MySQL stores a TIMESTAMP as an instant, and
// converts it by that zone wherever it meets a local time.
type ZoneUse struct {
	// Converted has the names that are used where a TIMESTAMP would be converted. It is not converted where it is only
	// returned, sorted by, tested for NULL, or set to or compared with the present time.
	Converted map[string]bool
	// ConvertsAll is set where a * passes every column on to something other than the client.
	ConvertsAll bool
	// Conversion names a function or a clause that converts by the zone whatever the columns are.
	Conversion string
	// ReadsClock is set where it asks for the session's date or time of day.
	ReadsClock bool
	// Declared has the TIMESTAMP columns that the SQL creates in the table Declares.
	Declares Name
	Declared []string
	// SetsZone is set if the SQL sets time_zone, and OwnZone if it sets it to a literal.
	SetsZone, OwnZone bool
}

var nowWords = []string{"now", "sysdate", "current_timestamp", "localtime", "localtimestamp"}

func (t *ZoneUse) read(l lexemes) {
	if l.is(0, "create", "alter", "drop") && t.readDefinition(l) {
		return
	}
	returns := l.is(0, "select", "with") && !l.has("into", "union", "intersect", "except", "update", "delete")
	t.ReadsClock = t.ReadsClock || l.has(nowWords...) || l.has("curdate", "curtime", "current_date", "current_time")
	stamped := l.insertedAsNow()
	aliases := map[string]string{}
	for i, x := range l {
		t.readZone(l, i)
		switch {
		case x.word == "*":
			listed := x.clause == "select" && l.is(i-1, "select", "distinct", ",", ".") && !l.is(i-3, "exists")
			t.ConvertsAll = t.ConvertsAll || listed && (!returns || x.depth > 0)
		case x.parts == nil, stamped[i], l.is(i-1, "@", "as"), l.needsNoZone(i):
		case returns && l.isReturned(i):
			if as := l.until(i, "as", ",", "from"); x.depth == 0 && l.is(as, "as") && as+1 < len(l) && l[as+1].parts != nil {
				aliases[l[as+1].column()] = x.column()
			}
		default:
			t.Converted[x.column()] = true
		}
	}
	for alias, column := range aliases {
		t.Converted[column] = t.Converted[column] || t.Converted[alias]
	}
}

func (x lexeme) column() string { return x.parts[len(x.parts)-1] }

func (t *ZoneUse) readZone(l lexemes, i int) {
	switch x := l[i]; {
	case l.is(i, "from_unixtime"), l.is(i, "unix_timestamp") && !l.is(i+2, ")") && !l.is(l.afterNow(i+2), ")"):
		t.Conversion = x.word + "()"
	case x.parts == nil || x.column() != "time_zone":
	case l.has("convert_tz") && l.is(i-1, "@"):
		t.Conversion = "convert_tz() with the session's zone"
	case l.is(0, "set") && l.is(i+1, "=") && l.isSessionVariable(i):
		t.SetsZone, t.OwnZone = true, l.is(i+2, "'")
	}
}

// isSessionVariable reports whether a SET gives the name at i its value for the rest of the session. A user's variable,
// the server's default and a setting for one statement may have the same name.
func (l lexemes) isSessionVariable(i int) bool {
	if l.is(i-1, "@") {
		scope := l[i].parts[0]
		return l.is(i-2, "@") && (len(l[i].parts) == 1 || scope == "session" || scope == "local")
	}
	return l.is(i-1, "session", "local") || !l[:i].has("global", "persist", "persist_only", "statement")
}

// readDefinition notes the TIMESTAMP columns that DDL makes, and reports whether it is DDL that converts no value.
func (t *ZoneUse) readDefinition(l lexemes) (inert bool) {
	table := l.until(0, "table", "view", "trigger", "procedure", "function", "event")
	if !l.is(table, "table") {
		return table == len(l) || l.is(0, "drop")
	}
	for table++; l.is(table, "if", "not", "exists"); {
		table++
	}
	if table >= len(l) || l[table].parts == nil {
		return true
	}
	t.Declares = l[table].name()
	for i, x := range l {
		if x.parts != nil && l.is(i+1, "timestamp") && !l.is(i, "default", "add", "column") {
			t.Declared = append(t.Declared, x.column())
		}
	}
	inert = !l.has("select", "modify", "change")
	if !inert && t.Declared != nil {
		t.Conversion = "the new TIMESTAMP column " + t.Declared[0]
	}
	return inert
}

// afterNow returns the index after now(), one of its synonyms, NULL or DEFAULT. It returns -1 if none of those is at i.
func (l lexemes) afterNow(i int) int {
	switch {
	case l.is(i, "null", "default") && !l.is(i+1, "("):
		return i + 1
	case !l.is(i, nowWords...):
		return -1
	case l.is(i+1, "("):
		_, next := l.items(i + 1)
		return next
	default:
		return i + 1
	}
}

// needsNoZone reports whether the name at i is tested for NULL, sorted by, or set to or compared with the present time.
func (l lexemes) needsNoZone(i int) bool {
	if l[i].clause == "by" && l.is(i-1, "by", ",") && l.endsAt(i+1, ",", ")", "asc", "desc", "limit") {
		return true
	}
	value := i + 1
	for l.is(value, "=", "<", ">", "!") {
		value++
	}
	end := l.afterNow(value)
	alone := value > i+1 && end > 0 && l.endsAt(end, ",", ")", "and", "or", "where", "order", "group", "limit", "on", "then")
	return l.is(i+1, "is") || alone && !l.is(i-1, "+", "-")
}

// isReturned reports whether the name at i, or its MIN or MAX, is an item of the outermost SELECT's list.
func (l lexemes) isReturned(i int) bool {
	first, last := i, i
	if l.is(i-2, "min", "max") && l.is(i-1, "(") && l.is(i+1, ")") {
		first, last = i-2, i+1
	}
	return l[first].depth == 0 && l[first].clause == "select" && l.is(first-1, "select", "distinct", ",") && l.endsAt(last+1, ",", "from", "as")
}

// insertedAsNow returns the indexes of the columns in an INSERT's list to which every row gives the current time.
func (l lexemes) insertedAsNow() map[int]bool {
	verb := slices.IndexFunc(l, func(x lexeme) bool { return x.word == "insert" || x.word == "replace" })
	if verb < 0 {
		return nil
	}
	open := l.insertTargetEnd(verb)
	if !l.is(open, "(") {
		return nil
	}
	columns, next := l.items(open)
	stamped := map[int]bool{}
	for first := true; l.is(next, "values", "value", ",") && l.is(next+1, "("); first = false {
		var values []int
		values, next = l.items(next + 1)
		for n, column := range columns {
			stamped[column] = (first || stamped[column]) && n < len(values) && l.is(l.afterNow(values[n]), ",", ")")
		}
	}
	return stamped
}
