package mysql

import (
	"context"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/internal/core/statement/mysqlast"
)

// applyWrite stops the tables that DML may have changed, where the binlog has the statement in place of the rows. No reason
// quotes it, since it has users' data.
func (f *follower) applyWrite(ctx context.Context, st statement) error {
	const logged = "a session with a binlog_format that is not ROW "
	if len(f.all()) == 0 {
		return nil
	}
	node, err := mysqlast.Parse(withoutQuotedCollations(st.tokens).spell("''"))
	if err != nil {
		return f.stopAll(f.all(), logged+"may have changed it, by a statement that Sluice does not understand, after "+f.Format(f.tx.Position))
	}
	used := &usage{source: f.source, schema: st.schema}
	node.Accept(used)
	written := used.written(node)
	for _, name := range written {
		if t := f.table(name); t != nil {
			if err := f.stop(t, logged+"has changed it"); err != nil {
				return err
			}
		}
	}
	route, err := f.indirectRoute(ctx, used, written)
	if err != nil || route == "" {
		return err
	}
	return f.stopAll(f.all(), logged+"may have changed it through "+route)
}

// withoutQuotedCollations drops each COLLATE 'name', since a string's text is not kept and the parser checks that name.
// The server writes one after each text variable of a stored procedure.
func withoutQuotedCollations(rest tokens) (kept tokens) {
	for ; len(rest) > 0; rest.skip() {
		if len(rest) > 1 && rest[0].is("collate") && rest[1].kind == literal {
			rest.skip()
		} else {
			kept = append(kept, rest[0])
		}
	}
	return kept
}

// usage collects the tables and the functions that a statement names.
type usage struct {
	source    *source
	schema    string
	tables    []tableName
	functions []*ast.FuncCallExpr
}

func (u *usage) Enter(node ast.Node) (ast.Node, bool) {
	switch n := node.(type) {
	case *ast.DeleteTableList: // these may be aliases, and their tables follow
		return node, true
	case *ast.TableName:
		name := u.source.nameOf(u.schema, n.Name.O)
		if n.Schema.O != "" {
			name = u.source.nameOf(n.Schema.O, n.Name.O)
		}
		if !slices.Contains(u.tables, name) {
			u.tables = append(u.tables, name)
		}
	case *ast.FuncCallExpr:
		u.functions = append(u.functions, n)
	}
	return node, false
}

func (*usage) Leave(node ast.Node) (ast.Node, bool) { return node, true }

// written leaves out the tables that a statement can only read. Each table of a join counts as written.
func (u *usage) written(node ast.StmtNode) []tableName {
	var target ast.Node = node
	switch n := node.(type) {
	case *ast.InsertStmt:
		target = n.Table
	case *ast.UpdateStmt:
		target = n.TableRefs
	case *ast.DeleteStmt:
		target = n.TableRefs
	case *ast.CreateTableStmt:
		target = n.Table
	case *ast.SelectStmt, *ast.DoStmt:
		return nil
	}
	within := &usage{source: u.source, schema: u.schema}
	target.Accept(within)
	return within.tables
}
