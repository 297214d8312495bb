package mysql

import (
	"slices"
	"strings"
)

// alteration is what an ALTER TABLE does.
type alteration struct {
	columns                  []columnChange
	dropsIndex, removesTable bool
}

// columnChange adds, drops or renames one column.
type columnChange struct {
	// from is empty for a column that is added, and to for one that is dropped.
	from, to string
	// conditional says that it has IF EXISTS or IF NOT EXISTS.
	conditional bool
	// defined says that the statement gives the column a type.
	defined bool
	// first and after place an added column. Without either it comes last.
	first bool
	after string
}

// reusesName reports whether a column gets the name that another one loses, or is only given a new definition.
func (a *alteration) reusesName() bool {
	return slices.ContainsFunc(a.columns, func(c columnChange) bool {
		return c.to != "" && slices.ContainsFunc(a.columns, func(other columnChange) bool { return strings.EqualFold(other.from, c.to) })
	})
}

// dropIndex reports whether dropping an index can be followed.
func (a *alteration) dropIndex(name string) bool {
	a.dropsIndex = true
	return name != "" && !strings.EqualFold(name, "primary")
}

// unfollowablePhrases change a table's key, or have its rows change outside the binlog. It is not enough to look for these in
// the table's definition, since a later statement may have taken them away again.
var unfollowablePhrases = []string{
	"primary key", "delete cascade", "update cascade", "delete set null", "update set null", "system versioning", "period for", "period if",
}

// clauses reads the rest of an ALTER TABLE, and reports whether all of it can be followed.
func (p *parser) clauses() bool {
	// Partitioning a table anew moves its rows, and fails if one has no place.
	changes, _ := p.rest.cut("partition by", "remove partitioning")
	followed := true
	for _, clause := range changes.list() {
		if clause.startsWith("order by", "rebuild partition", "optimize partition", "analyze partition", "check partition", "coalesce partition") {
			break // the commas that follow are its own
		}
		if clause.startsWith("reorganize partition") { // rows that a new list of values leaves out are deleted
			followed = followed && !changes.contains("values in")
			break
		}
		followed = p.clause(clause) && followed
	}
	return followed && !p.alteration.reusesName()
}

func (p *parser) clause(c tokens) bool {
	switch {
	case c.contains(unfollowablePhrases...), c.startsWith("drop partition"):
		return false
	case c.take("add"):
		return p.add(c, false)
	case c.take("drop index", "drop key", "drop constraint"):
		c.take("if exists")
		return p.alteration.dropIndex(c.name())
	case c.startsWith("drop foreign key", "drop check", "rename index", "rename key", "alter"): // ALTER sets a default, or what is visible or enforced
		return true
	case c.take("drop column", "drop"):
		column := columnChange{conditional: c.take("if exists")}
		column.from = c.name()
		p.alteration.columns = append(p.alteration.columns, column)
		c.take("restrict", "cascade")
		return column.from != "" && len(c) == 0
	case c.take("rename column"):
		column := columnChange{conditional: c.take("if exists")}
		column.from = c.name()
		c.take("to")
		column.to = c.name()
		p.alteration.columns = append(p.alteration.columns, column)
		return column.from != "" && column.to != "" && len(c) == 0
	case c.take("change column", "change"):
		column := columnChange{conditional: c.take("if exists")}
		column.from = c.name()
		return column.from != "" && p.define(column, c)
	case c.take("rename to", "rename as", "rename =", "rename"):
		p.rest, p.alteration.removesTable = c, true
		p.table()
		return false
	case c.startsWith("exchange partition", "convert partition", "convert table"):
		_, p.rest = c.cut("table")
		p.alteration.removesTable = c.startsWith("convert table")
		p.rest.skip()
		p.table()
		return false
	}
	return onlyOptions(c)
}

// add reads a clause after its ADD, or one definition of a list in parentheses.
func (p *parser) add(c tokens, conditional bool) bool {
	if c.startsWith("constraint", "index", "key", "unique", "fulltext", "spatial", "foreign", "check", "partition", "vector index", "vector key", "vector (") {
		return true
	}
	c.take("column")
	conditional = c.take("if not exists") || conditional
	if !c.take("(") {
		return p.define(columnChange{conditional: conditional}, c)
	}
	definitions, rest := c.cut(")")
	for _, definition := range definitions.list() {
		if !p.add(definition, conditional) {
			return false
		}
	}
	return len(rest) == 1
}

// define reads a column's name, its type and its place.
func (p *parser) define(column columnChange, definition tokens) bool {
	column.to, column.defined = definition.name(), true
	if column.to == "" || len(definition) == 0 {
		return false
	}
	// The place comes last. FIRST and AFTER are not reserved, so they may also be the name of a column or a table.
	isKeyword := func(back int, keyword string) bool {
		i := len(definition) - back
		return i > 0 && definition[i].is(keyword) && !definition[i-1].is("default", "references", ".")
	}
	if last := definition[len(definition)-1:]; isKeyword(2, "after") {
		if column.after = last.name(); column.after == "" {
			return false
		}
	} else {
		column.first = isKeyword(1, "first")
	}
	p.alteration.columns = append(p.alteration.columns, column)
	return column.from == "" || !column.first && column.after == "" // a column that moves cannot be followed
}

// harmlessOptions each take one value, and leave a table's rows and columns as they are.
var harmlessOptions = []string{
	"algorithm", "lock", "auto_increment", "autoextend_size", "avg_row_length", "character set", "char set", "charset", "checksum", "collate",
	"comment", "compression", "delay_key_write", "encrypted", "encryption", "encryption_key_id", "key_block_size", "max_rows", "min_rows",
	"pack_keys", "page_checksum", "page_compressed", "page_compression_level", "row_format", "stats_auto_recalc", "stats_persistent",
	"stats_sample_pages", "tablespace", "transactional",
}

// onlyOptions reports whether a clause has nothing but options that change no rows.
func onlyOptions(c tokens) bool {
	for len(c) > 0 {
		c.take("default")
		switch {
		case c.take("force", "enable keys", "disable keys", "with validation", "without validation"):
		case c.take("engine"):
			if c.take("="); !storesRows(c.name()) {
				return false
			}
		case c.take(harmlessOptions...):
			c.take("=")
			c.skip()
		default:
			return false
		}
	}
	return true
}

// storesRows reports whether an engine is known to keep all the rows that are moved to it.
func storesRows(engine string) bool {
	return slices.Contains([]string{"innodb", "myisam", "aria", "rocksdb"}, strings.ToLower(engine))
}
