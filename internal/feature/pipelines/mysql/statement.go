package mysql

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/platform/connect"
)

// maxQuotedRunes is how much of a statement a message repeats.
const maxQuotedRunes = 200

// effect is what a statement does to tables. Only a statement that is recognised can be harmless.
type effect uint8

const (
	// unknown is a statement that may have done anything.
	unknown effect = iota
	// unclear is DDL that could not be read to its end. It can concern only the tables that its text names.
	unclear
	harmless
	truncates
	// alters is a change to one table that can be followed.
	alters
	// breaks is a change that cannot be followed, such as dropping a partition or rewriting a column's values.
	breaks
	// removes drops, renames or replaces tables.
	removes
	// undefines removes a view or a trigger. That changes no rows, but changes what other statements do.
	undefines
	// writes is DML, which a session with another binlog_format has logged as a statement.
	writes
)

// statement is a statement that the binlog has as text.
type statement struct {
	effect effect
	// tables are those that it has its effect on. A name without a table stands for a whole database.
	tables []tableName
	// possibleTables are the tables that it concerns if it is not in the client's character set.
	possibleTables []tableName
	alteration     alteration
	// tokens lack a prefix such as SET STATEMENT. schema is the session's default database.
	tokens       tokens
	text, schema string
}

func (st statement) understood() bool { return st.effect != unknown && st.effect != unclear }

// String is the statement's beginning, without its strings.
func (st statement) String() string {
	quoted := st.tokens[:min(len(st.tokens), maxQuotedRunes)]
	if i := slices.IndexFunc(quoted, func(t token) bool { return t.kind == literal }); i >= 0 && !st.understood() {
		quoted = quoted[:i+1] // it is not known where that string ends
	}
	runes := []rune(connect.Text(quoted.spell("'…'")))
	return string(runes[:min(len(runes), maxQuotedRunes)])
}

// concerns reports whether DDL may have had its effect on a table.
func (st statement) concerns(name tableName) bool {
	if st.effect == unclear {
		// The text would have such a name with its quotes doubled, or in the client's character set.
		disguised := strings.ContainsAny(name.table, "`\"]") || !ascii([]byte(name.table)) && !ascii([]byte(st.text))
		return disguised || strings.Contains(strings.ToLower(st.text), strings.ToLower(name.table))
	}
	return st.effect == unknown || among(st.tables, name)
}

func among(names []tableName, name tableName) bool {
	return slices.Contains(names, name) || slices.Contains(names, name.database())
}

// parser reads as much of a statement as tells its effect. It need not check the rest, which the server has accepted.
// No library is used here, since those for Go know neither MariaDB's syntax nor its types.
type parser struct {
	source       *source
	schema, text string
	rest         tokens
	// complete is false once some of the statement could not be read.
	complete   bool
	tables     []tableName
	alteration alteration
}

func (p *parser) parse() statement {
	for p.rest.take("set statement") {
		var settings tokens
		settings, p.rest = p.rest.cut("for")
		// The event then has this sql_mode, and not the one under which the server read the statement's strings.
		if strings.Contains(strings.ToLower(settings.spell("")), "sql_mode") && strings.Contains(p.text, `\`) {
			p.complete = false
		}
		if !p.rest.take("for") {
			return statement{effect: unknown, tokens: settings}
		}
	}
	if !p.rest.startsWith("analyze table", "analyze tables") { // MariaDB runs any other statement that it analyzes
		p.rest.take("analyze format = json", "analyze")
	}
	st := statement{tokens: p.rest, text: p.text, schema: p.schema}
	st.effect = p.effect()
	st.tables, st.alteration = p.tables, p.alteration
	switch {
	case p.complete, st.effect == harmless, st.effect == unknown:
	case st.effect == writes, st.effect == undefines:
		st.effect = unknown
	default:
		st.effect = unclear
	}
	return st
}

func (p *parser) effect() effect {
	switch {
	case len(p.rest) == 0 && p.complete: // a server sends a comment in place of an event that it withholds
		return harmless
	case p.rest.take("create"):
		return p.create()
	case p.rest.take("alter"):
		return p.alter()
	case p.rest.take("drop"):
		return p.drop()
	case p.rest.take("truncate table", "truncate"):
		p.table()
		p.rest.take("drop storage", "reuse storage")
		p.end()
		return truncates
	case p.rest.take("rename table", "rename tables"):
		p.rest.take("if exists")
		for p.table(); p.rest.take("to", ","); {
			p.table()
		}
		p.end()
		return removes
	case p.rest.take("repair table", "repair tables"): // it drops the rows that it cannot save
		p.tableList()
		return breaks
	case p.rest.startsWith("analyze table", "analyze tables", "optimize", "flush", "grant", "revoke", "rename user", "set password",
		"set default role", "savepoint", "release savepoint", "xa end", "xa commit", "xa rollback", "repair view", "install", "uninstall"):
		return harmless
	case p.rest.startsWith("insert", "replace", "update", "delete", "with", "select", "do", "("):
		return writes
	}
	return unknown
}

// rowlessObjects are the kinds of object that hold no rows, and that can be made, altered or dropped without a change to any.
var rowlessObjects = []string{
	"user", "role", "function", "procedure", "package", "event", "server", "tablespace", "undo tablespace", "logfile group", "instance",
	"resource group", "spatial reference system", "library",
}

// skipModifiers consumes what may stand between a verb and the kind of its object.
func (p *parser) skipModifiers() {
	if p.rest.startsWith("algorithm", "definer", "sql security") {
		_, p.rest = p.rest.cut("view", "trigger", "function", "procedure", "package", "event")
	}
	for p.rest.take("online", "offline", "aggregate", "unique", "fulltext", "vector") {
		continue
	}
	if p.rest.startsWith("spatial index") {
		p.rest.skip()
	}
}

func (p *parser) create() effect {
	replaces := p.rest.take("or replace")
	p.skipModifiers()
	temporary := p.rest.take("temporary")
	switch {
	case p.rest.take("table", "sequence"):
		p.rest.take("if not exists")
		p.table()
		if p.rest.contains("select") { // under ROW, the server logs the definition and the rows instead
			return writes
		} else if replaces && !temporary {
			return removes
		}
		return harmless
	case p.rest.startsWith(rowlessObjects...), !replaces && p.rest.startsWith("database", "schema", "view", "trigger"):
		return harmless
	case !replaces && p.rest.take("index"):
		p.indexedTable()
		return alters
	case replaces:
		return p.drop()
	}
	return unclear
}

func (p *parser) drop() effect {
	p.skipModifiers()
	switch {
	case p.rest.startsWith(rowlessObjects...), p.rest.startsWith("temporary"):
		return harmless
	case p.rest.take("database", "schema"):
		p.rest.take("if exists")
		name := p.rest.name()
		if name == "" || !p.complete {
			return unknown
		}
		p.tables = []tableName{p.source.nameOf(name, "")}
		return removes
	case p.rest.take("table", "tables", "sequence"):
		p.tableList()
		p.rest.take("restrict", "cascade")
		p.end()
		return removes
	case p.rest.take("index"):
		p.rest.take("if exists")
		index := p.rest.name()
		if p.indexedTable(); !p.alteration.dropIndex(index) {
			return breaks
		}
		return alters
	case p.rest.take("view"):
		p.tableList()
		return undefines
	case p.rest.take("trigger"): // a trigger is in the database of its table, which is not named
		p.tableList()
		p.tables[0] = p.tables[0].database()
		return undefines
	}
	return unclear
}

func (p *parser) alter() effect {
	p.skipModifiers()
	// With IGNORE, MariaDB deletes the rows that a new key or constraint would refuse.
	ignores := p.rest.take("ignore")
	p.skipModifiers()
	switch {
	case p.rest.startsWith(rowlessObjects...), p.rest.startsWith("database", "schema", "view", "sequence"):
		return harmless
	case !p.rest.take("table"):
		return unclear
	}
	p.rest.take("if exists")
	if p.table(); p.clauses() && !ignores {
		return alters
	} else if p.alteration.removesTable {
		return removes
	}
	return breaks
}

// table consumes a table's name, and any WAIT or NOWAIT after it.
func (p *parser) table() {
	p.rest.take(".")
	schema, table := p.schema, p.rest.name()
	if p.rest.take(".") {
		schema, table = table, p.rest.name()
	}
	p.tables, p.complete = append(p.tables, p.source.nameOf(schema, table)), p.complete && table != ""
	if p.rest.take("wait") {
		p.rest.take("+")
		p.rest.skip()
		if p.rest.take(".") {
			p.rest.skip()
		}
	}
	p.rest.take("nowait")
}

// indexedTable consumes the rest of an index's name, and the table that it is on.
func (p *parser) indexedTable() {
	_, p.rest = p.rest.cut("on")
	p.rest.skip()
	p.table()
}

func (p *parser) tableList() {
	p.rest.take("if exists")
	for p.table(); p.rest.take(","); {
		p.table()
	}
}

// end notes that the statement was not understood if any of it is left.
func (p *parser) end() { p.complete = p.complete && len(p.rest) == 0 }
