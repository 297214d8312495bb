package lineage

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/internal/core/statement/mysqlast"
)

func parseMySQL(sql string) (found tables, err error) {
	node, err := mysqlast.Parse(sql)
	if err != nil {
		return found, err
	}
	var written []*ast.TableName
	switch n := node.(type) {
	case *ast.CallStmt, *ast.ExecuteStmt:
		return found, errOpaque
	case *ast.UseStmt:
		return tables{setsSearchPath: true, searchPath: []string{n.DBName}}, nil
	case *ast.InsertStmt:
		written = sourcesOf(n.Table.TableRefs, nil)
	case *ast.UpdateStmt:
		var named []string
		for _, assignment := range n.List {
			named = append(named, assignment.Column.Table.L)
		}
		written = sourcesOf(n.TableRefs.TableRefs, named)
	case *ast.DeleteStmt:
		var named []string
		if n.IsMultiTable {
			for _, t := range n.Tables.Tables {
				named = append(named, t.Name.L)
			}
		}
		written, n.Tables = sourcesOf(n.TableRefs.TableRefs, named), nil // those are aliases
	case *ast.CreateTableStmt:
		if written, node = []*ast.TableName{n.Table}, nil; n.TemporaryKeyword != ast.TemporaryNone {
			found.temporary = nameOf(n.Table)
		}
		if n.Select != nil {
			n.Select.Accept(&reader{tables: &found})
		}
	case *ast.CreateViewStmt:
		written = []*ast.TableName{n.ViewName}
	case *ast.TruncateTableStmt:
		written = []*ast.TableName{n.Table}
	case *ast.AlterTableStmt:
		written, node = []*ast.TableName{n.Table}, nil
		for _, spec := range n.Specs {
			if spec.Tp == ast.AlterTableRenameTable {
				written = []*ast.TableName{spec.NewTable}
				found.reads(nameOf(n.Table))
			}
		}
	case *ast.DropTableStmt:
		written = n.Tables
	case *ast.RenameTableStmt:
		for _, rename := range n.TableToTables {
			written = append(written, rename.NewTable)
		}
	case *ast.SelectStmt, *ast.SetOprStmt, *ast.SetStmt:
	default:
		return found, nil
	}
	for _, t := range written {
		found.writes(nameOf(t))
	}
	if node != nil {
		node.Accept(&reader{tables: &found})
	}
	return found, nil
}

func nameOf(t *ast.TableName) string { return qualified(t.Schema.O, t.Name.O) }

// sourcesOf returns the tables of a join that go by one of those names. A column that names no table is taken for the first's.
func sourcesOf(from ast.ResultSetNode, named []string) (found []*ast.TableName) {
	first := named == nil || slices.Contains(named, "")
	var visit func(ast.ResultSetNode)
	visit = func(node ast.ResultSetNode) {
		switch n := node.(type) {
		case *ast.Join:
			visit(n.Left)
			visit(n.Right)
		case *ast.TableSource:
			if t, ok := n.Source.(*ast.TableName); ok && (first || n.AsName.L != "" && slices.Contains(named, n.AsName.L) ||
				n.AsName.L == "" && slices.Contains(named, t.Name.L)) {
				found = append(found, t)
			}
			first = false
		}
	}
	visit(from)
	return found
}

// reader finds the tables that are read.
type reader struct {
	*tables
	// ctes are the names that are no tables here, and depths how many there were as each node was entered.
	ctes   []string
	depths []int
}

func (r *reader) Enter(node ast.Node) (ast.Node, bool) {
	r.depths = append(r.depths, len(r.ctes))
	switch n := node.(type) {
	case *ast.TableName:
		if n.Schema.O != "" || !slices.Contains(r.ctes, n.Name.L) {
			r.reads(nameOf(n))
		}
	case *ast.WithClause:
		for _, cte := range n.CTEs {
			if n.IsRecursive {
				r.ctes = append(r.ctes, cte.Name.L)
			}
			cte.Query.Accept(r)
			r.ctes = append(r.ctes, cte.Name.L)
		}
		r.depths[len(r.depths)-1] = len(r.ctes) // they hold until its statement is left
		return node, true
	}
	return node, false
}

func (r *reader) Leave(node ast.Node) (ast.Node, bool) {
	last := len(r.depths) - 1
	r.ctes, r.depths = r.ctes[:r.depths[last]], r.depths[:last]
	return node, true
}
