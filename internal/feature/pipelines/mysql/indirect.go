package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	mysqlerr "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

// systemSchemas can have no triggers. Amazon RDS writes its heartbeat to mysql as a statement.
var systemSchemas = []string{"mysql", "information_schema", "performance_schema"}

// catalogCache spares the server the same questions for each statement of a backlog.
type catalogCache struct {
	// tables holds for the events before asOf.
	tables  map[tableName]tableFacts
	asOf    pipeline.Position
	builtIn map[string]bool
}

// tableFacts is what the catalogue says of a table that may not be followed.
type tableFacts struct {
	exists, view, triggered bool
	engine                  string
	// visible says that the source's user would see the table and its triggers.
	visible bool
}

// indirectRoute returns how a statement could have changed tables that it does not name, or "" if it could not.
func (f *follower) indirectRoute(ctx context.Context, used *usage, written []tableName) (string, error) {
	for _, call := range used.functions {
		if builtIn, err := f.isBuiltIn(ctx, call); err != nil || !builtIn {
			return "the stored function " + call.FnName.O, err
		}
	}
	for _, name := range used.tables {
		if slices.Contains(systemSchemas, name.schema) {
			continue
		}
		facts, err := f.factsOf(ctx, name)
		switch isWritten := slices.Contains(written, name); {
		case err != nil:
			return "", err
		case facts.view:
			return "the view " + name.String(), nil
		case isWritten && facts.triggered:
			return "a trigger of " + name.String(), nil
		case isWritten && strings.EqualFold(facts.engine, "MRG_MyISAM"):
			return "the merge table " + name.String(), nil
		case !facts.visible && (isWritten || !facts.exists):
			return fmt.Sprintf("%s. Grant the source's user TRIGGER on that table, so that Sluice can see that it is no view and has no triggers", name), nil
		case f.removedLater(name) != "" && (isWritten || !facts.exists):
			return fmt.Sprintf("%s, which may have been a view or have had a trigger before this: %s", name, f.removedLater(name)), nil
		}
	}
	return "", nil
}

func (f *follower) factsOf(ctx context.Context, name tableName) (facts tableFacts, err error) {
	if f.tx.Position >= f.catalog.asOf {
		clear(f.catalog.tables)
		if f.catalog.asOf, err = f.End(ctx); err != nil {
			return facts, err
		}
	}
	if facts, known := f.catalog.tables[name]; known {
		return facts, nil
	}
	err = forEachRow(ctx, f.db, `
		select table_type, engine, (select count(*) from information_schema.triggers where event_object_schema = ? and event_object_table = ?)
		from information_schema.tables where table_schema = ? and table_name = ?`,
		[]any{name.schema, name.table, name.schema, name.table}, func(cells []sql.RawBytes) error {
			facts = tableFacts{exists: true, view: string(cells[0]) == "VIEW", engine: string(cells[1]), triggered: string(cells[2]) != "0"}
			return nil
		})
	if err == nil {
		facts.visible, err = f.seesTriggers(ctx, name)
	}
	if err == nil {
		err = f.lookAhead(ctx)
	}
	if err == nil {
		f.catalog.tables[name] = facts
	}
	return facts, err
}

// seesTriggers reads SHOW GRANTS, since information_schema leaves out the privileges that come from roles.
func (s *source) seesTriggers(ctx context.Context, name tableName) (sees bool, err error) {
	grants, err := queryText(ctx, s.db, `show grants`)
	for _, row := range grants {
		// A name is quoted one way or the other, by the server's sql_mode.
		all, _ := dialect{ansiQuotes: true}.tokenize(row[0])
		privileges, scope := all.cut("on")
		if !scope.take("on") || !privileges.contains("trigger", "all privileges") {
			continue
		}
		schema := strings.ReplaceAll(scope.name(), `\`, "")
		if scope.take("* . *") || s.nameOf(schema, "") == name.database() && scope.take(".") && (scope.take("*") || s.nameOf(schema, scope.name()) == name) {
			if !privileges.startsWith("grant") { // MySQL lists what is revoked of a global privilege
				return false, nil
			}
			sees = true
		}
	}
	return sees, err
}

var plainName = regexp.MustCompile(`^\w+$`)

// isBuiltIn asks the server's parser, since the catalogue hides the stored functions that the user may not run. The call is
// only prepared, in a database that has no stored functions.
func (f *follower) isBuiltIn(ctx context.Context, call *ast.FuncCallExpr) (bool, error) {
	name := call.FnName.L
	if call.Schema.O != "" || !plainName.MatchString(name) { // the parser gives literals such as DATE '…' names of its own
		return slices.Contains([]string{ast.DateLiteral, ast.TimeLiteral, ast.TimestampLiteral}, name), nil
	}
	if builtIn, known := f.catalog.builtIn[name]; known {
		return builtIn, nil
	}
	conn, err := f.db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer discard(conn)
	if _, err := conn.ExecContext(ctx, `use information_schema`); err != nil {
		return false, err
	}
	_, err = conn.ExecContext(ctx, `prepare probe from 'select `+name+`()'`) //nolint:gosec // the name is plain
	builtIn := err == nil || refusedWith(err, mysqlerr.ER_PARSE_ERROR, mysqlerr.ER_WRONG_PARAMCOUNT_TO_NATIVE_FCT)
	if _, answered := errors.AsType[*mysql.MySQLError](err); err != nil && !answered {
		return false, err
	}
	f.catalog.builtIn[name] = builtIn
	return builtIn, nil
}
