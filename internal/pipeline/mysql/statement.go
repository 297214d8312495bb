package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/internal/statement/mysqlast"

	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pipeline"
)

const quotedRunes = 200

var (
	comments = regexp.MustCompile(`^(\s|/\*[^!M](?s:.*?)\*/|(#|-- ).*\n)*`)
	// Of the statements that the binlog has as text, only these can change a table's rows or its columns.
	changing = regexp.MustCompile(`(?i)^(/\*M?!\d*\s*)?(alter\s+((online|ignore)\s+)*table|truncate|rename\s+table|drop\s+(table|database|schema)|` +
		`create\s+or\s+replace\s+(table|database|schema)|insert|replace|update|delete|with|select|set\s+statement)\b`)
	defining = regexp.MustCompile(`(?i)^(alter|truncate|rename|drop|create)\b`)
	// MariaDB then deletes the rows that a new unique key would refuse.
	ignoring = regexp.MustCompile(`(?i)^alter\s+(online\s+)?ignore`)
	words    = regexp.MustCompile("`(?:[^`]|``)+`|[\\w$\\x{80}-\\x{10ffff}]+")
)

// statement applies one that the binlog has as text. A table stops unless that is known to be something that can be followed.
func (f *follower) statement(ctx context.Context, schema, text string) error {
	text = text[len(comments.FindString(text)):]
	if !changing.MatchString(text) {
		return nil
	}
	named := func(t *ast.TableName) *followed {
		if t.Schema.O != "" {
			return f.table(f.nameOf(t.Schema.O, t.Name.O))
		}
		return f.table(f.nameOf(schema, t.Name.O))
	}
	node, err := mysqlast.Parse(text)
	affected := f.mentioned(schema, text)
	if err == nil && !ignoring.MatchString(text) {
		affected = slices.DeleteFunc(f.changedBy(node, named), func(t *followed) bool { return t == nil })
	}
	switch n := node.(type) {
	case *ast.TruncateTableStmt:
		if len(affected) == 1 {
			return f.give(pipeline.Event{Kind: pipeline.Truncate, Tx: f.tx, Shape: affected[0].shape})
		}
	case *ast.AlterTableStmt:
		if t := named(n.Table); t != nil && !ignoring.MatchString(text) {
			if followed, err := f.alter(ctx, t, n.Specs); err != nil || followed {
				return err
			}
		}
	}
	if !defining.MatchString(text) { // its text has users' data
		return f.breakAll(affected, "a session has changed it under a binlog_format that is not ROW")
	}
	quoted := []rune(connect.Text(strings.Join(strings.Fields(text), " ")))
	return f.breakAll(affected, "this cannot be followed: "+string(quoted[:min(len(quoted), quotedRunes)]))
}

// mentioned is for a statement that cannot be parsed: the tables whose names are among its words.
func (f *follower) mentioned(schema, text string) (tables []*followed) {
	has := map[string]bool{}
	for _, word := range words.FindAllString(text, -1) {
		has[f.nameOf("", strings.ReplaceAll(strings.Trim(word, "`"), "``", "`")).table] = true
	}
	for name := range f.tables {
		if t := f.table(name); t != nil && has[name.table] && (has[name.schema] || name.schema == f.nameOf(schema, "").schema) {
			tables = append(tables, t)
		}
	}
	return tables
}

// changedBy has nil for the tables that are not followed.
func (f *follower) changedBy(node ast.StmtNode, named func(*ast.TableName) *followed) (tables []*followed) {
	var within ast.Node = node
	switch n := node.(type) {
	case *ast.DropDatabaseStmt:
		return slices.DeleteFunc(f.all(), func(t *followed) bool { return f.resolve(t.shape.Name).schema != f.nameOf(n.Name.O, "").schema })
	case *ast.InsertStmt: // not those that it reads
		within = n.Table
	case *ast.AlterTableStmt: // not those that its keys refer to
		tables = append(tables, named(n.Table))
		for _, spec := range n.Specs {
			if spec.NewTable != nil {
				tables = append(tables, named(spec.NewTable))
			}
		}
		return tables
	}
	within.Accept(tableVisitor(func(t *ast.TableName) { tables = append(tables, named(t)) }))
	return tables
}

type tableVisitor func(*ast.TableName)

func (visit tableVisitor) Enter(n ast.Node) (ast.Node, bool) {
	if t, ok := n.(*ast.TableName); ok {
		visit(t)
	}
	return n, false
}

func (tableVisitor) Leave(n ast.Node) (ast.Node, bool) { return n, true }

// harmless changes neither rows nor columns. A key or a foreign key that matters is found when the table is next described.
var harmless = []ast.AlterTableType{
	ast.AlterTableAddConstraint, ast.AlterTableDropIndex, ast.AlterTableDropForeignKey, ast.AlterTableRenameIndex, ast.AlterTableAlterColumn,
	ast.AlterTableLock, ast.AlterTableAlgorithm, ast.AlterTableForce, ast.AlterTableEnableKeys, ast.AlterTableDisableKeys,
	ast.AlterTableDropCheck, ast.AlterTableAlterCheck, ast.AlterTableIndexInvisible, ast.AlterTableAddPartitions, ast.AlterTableReorganizePartition,
}

// alter reports whether it could follow them all.
func (f *follower) alter(ctx context.Context, t *followed, specs []*ast.AlterTableSpec) (bool, error) {
	later := *t.shape
	later.Columns = slices.Clone(later.Columns)
	for _, spec := range specs {
		switch {
		case spec.Tp == ast.AlterTableAddColumns:
			if err := f.addColumns(ctx, &later, spec); err != nil {
				return false, err
			}
		case spec.Tp == ast.AlterTableDropColumn:
			later.Columns = slices.DeleteFunc(later.Columns, isNamed(spec.OldColumnName.Name.O))
			if len(specs) > 1 && slices.ContainsFunc(specs, adds(spec.OldColumnName.Name.L)) {
				return false, nil
			}
		case spec.Tp == ast.AlterTableOption && !slices.ContainsFunc(spec.Options, converts), slices.Contains(harmless, spec.Tp):
		default:
			return false, nil
		}
	}
	t.shape, t.decoders = &later, nil
	return true, f.give(pipeline.Event{Kind: pipeline.Alter, Tx: f.tx, Shape: t.shape})
}

func isNamed(name string) func(pipeline.Column) bool {
	return func(c pipeline.Column) bool { return strings.EqualFold(c.Name, name) }
}

func adds(name string) func(*ast.AlterTableSpec) bool {
	return func(spec *ast.AlterTableSpec) bool {
		return slices.ContainsFunc(spec.NewColumns, func(c *ast.ColumnDef) bool { return c.Name.Name.L == name })
	}
}

func converts(option *ast.TableOption) bool {
	return option.Tp == ast.TableOptionCharset && option.UintValue == ast.TableOptionCharsetWithConvertTo
}

// addColumns takes their types from the table as it is now. Had one been changed since, that will stop the table.
func (f *follower) addColumns(ctx context.Context, shape *pipeline.Shape, spec *ast.AlterTableSpec) error {
	now, err := f.Describe(ctx, shape.Name)
	if fault.KindOf(err) == fault.NotFound {
		now = &pipeline.Shape{}
	} else if err != nil {
		return err
	}
	for _, definition := range spec.NewColumns {
		name := definition.Name.Name.O
		if slices.ContainsFunc(shape.Columns, isNamed(name)) {
			continue
		}
		column, at := pipeline.Column{Name: name, Unfit: "it has been dropped or renamed since"}, len(shape.Columns)
		if i := slices.IndexFunc(now.Columns, isNamed(name)); i >= 0 {
			column = now.Columns[i]
		}
		if p := spec.Position; p != nil && p.Tp == ast.ColumnPositionFirst {
			at = 0
		} else if p != nil && p.Tp == ast.ColumnPositionAfter {
			at = slices.IndexFunc(shape.Columns, isNamed(p.RelativeColumn.Name.O)) + 1
		}
		shape.Columns = slices.Insert(shape.Columns, at, column)
	}
	return nil
}
