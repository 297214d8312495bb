// Package mysqlcatalog follows a statement through the views, triggers and routines of a MySQL or MariaDB server, to
// tell before it runs whether a rollback would undo it, and whether it needs the server's time zone tables.
package mysqlcatalog

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/core/statement"
)

// Catalog reads information_schema as far as it is needed, and keeps what it has read. It serves one series of
// statements, in their order, since a statement may change the default database or the zone, or make a table.
type Catalog struct {
	// ClockIsWrong is set if the session does not even have its zone's current offset, so that now() needs the zone too.
	ClockIsWrong bool

	conn    *sql.Conn
	mariaDB bool
	current string // the default database
	ownZone bool   // an earlier statement has set the session's zone

	// The maps' keys are in lower case. A server may have several objects whose names differ only in case.
	databases map[string][]string
	listed    map[string]bool
	tables    map[statement.Name][]*table
	routines  map[statement.Name][]*program
	grants    []string
}

// table is a table or a view. All but its name is read when it is first needed.
type table struct {
	database, name string
	described      bool
	view           *program
	// engine is set only if it has no transactions.
	engine     string
	triggers   []trigger // nil until they are read
	timestamps []string  // nil until they are read
}

type trigger struct {
	events string
	*program
}

// program is a statement, or the definition of a view, a trigger or a routine.
type program struct {
	statement.Outline
	// what names the program in messages, as in "the trigger audit". It is empty for a statement.
	what     string
	database string
	// on is a trigger's table.
	on *table
	// unreadable, where the user may not read the definition, names the right that it lacks.
	unreadable string
}

func newProgram(what, database, definition, right string) *program {
	p := &program{Outline: statement.OutlineOf(definition), what: what, database: strings.ToLower(database)}
	if definition == "" {
		p.unreadable = right
	}
	return p
}

// Open returns the catalog as a connection's user sees it.
func Open(ctx context.Context, conn *sql.Conn) (*Catalog, error) {
	c := &Catalog{
		conn: conn, databases: map[string][]string{}, listed: map[string]bool{},
		tables: map[statement.Name][]*table{}, routines: map[statement.Name][]*program{},
	}
	rows, err := c.list(ctx, `select schema_name, database(), version() from information_schema.schemata`)
	for _, row := range rows {
		lower := strings.ToLower(row[0])
		c.databases[lower] = append(c.databases[lower], row[0])
		c.current, c.mariaDB = strings.ToLower(row[1]), strings.Contains(row[2], "MariaDB")
	}
	return c, err
}

// list runs a query whose rows the server's sql_select_limit must not cut short.
func (c *Catalog) list(ctx context.Context, query string, args ...any) ([][]string, error) {
	return c.query(ctx, query+` limit 18446744073709551615`, args...)
}

// query returns a query's rows, with "" for NULL.
func (c *Catalog) query(ctx context.Context, query string, args ...any) (all [][]string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read the server's catalogue: %w", err)
		}
	}()
	rows, err := c.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		into[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// qualify gives a name its database, and lists that database's tables and routines if it has not yet.
func (c *Catalog) qualify(ctx context.Context, in *program, name statement.Name) (statement.Name, error) {
	if name.Database == "" {
		name.Database = in.database
	}
	if c.listed[name.Database] {
		return name, nil
	}
	c.listed[name.Database] = true
	for _, database := range c.databases[name.Database] {
		// Asking for names alone opens no table.
		tables, err := c.list(ctx, `select table_name from information_schema.tables where table_schema = ?`, database)
		if err != nil {
			return name, err
		}
		for _, row := range tables {
			key := statement.Name{Database: name.Database, Name: strings.ToLower(row[0])}
			c.tables[key] = append(c.tables[key], &table{database: database, name: row[0]})
		}
		routines, err := c.list(ctx, `select routine_name, lower(routine_type), routine_definition from information_schema.routines where routine_schema = ?`, database)
		if err != nil {
			return name, err
		}
		for _, row := range routines {
			key := statement.Name{Database: name.Database, Name: strings.ToLower(row[0])}
			c.routines[key] = append(c.routines[key], newProgram("the "+row[1]+" "+row[0], database, row[2], c.routineRight()))
		}
	}
	return name, nil
}

func (c *Catalog) routineRight() string {
	if c.mariaDB {
		return "SELECT on mysql.proc"
	}
	return "SHOW_ROUTINE"
}

// findTables returns the tables and views among the names that a program uses.
func (c *Catalog) findTables(ctx context.Context, in *program, names []statement.Name) (found []*table, err error) {
	for _, name := range names {
		if name, err = c.qualify(ctx, in, name); err != nil {
			return nil, err
		}
		for _, t := range c.tables[name] {
			if err := c.describe(ctx, t); err != nil {
				return nil, err
			}
			found = append(found, t)
		}
	}
	return found, nil
}

func (c *Catalog) describe(ctx context.Context, t *table) error {
	if t.described {
		return nil
	}
	t.described = true
	rows, err := c.list(ctx, `
		select table_type, (select engine from information_schema.engines e where e.engine = t.engine and transactions <> 'YES')
		from information_schema.tables t where table_schema = ? and table_name = ?`, t.database, t.name)
	if err != nil || len(rows) == 0 {
		return err
	}
	if t.engine = rows[0][1]; rows[0][0] != "VIEW" {
		return nil
	}
	rows, err = c.list(ctx, `select view_definition from information_schema.views where table_schema = ? and table_name = ?`, t.database, t.name)
	var definition string
	if len(rows) > 0 {
		definition = rows[0][0]
	}
	t.view = newProgram("the view "+t.name, t.database, definition, "SHOW VIEW")
	return err
}

func (c *Catalog) triggersOf(ctx context.Context, t *table) ([]trigger, error) {
	if t.triggers != nil {
		return t.triggers, nil
	}
	rows, err := c.list(ctx, `
		select trigger_name, event_manipulation, action_statement from information_schema.triggers
		where event_object_schema = ? and event_object_table = ?`, t.database, t.name)
	t.triggers = []trigger{}
	for _, row := range rows {
		p := newProgram("the trigger "+row[0], t.database, row[2], "TRIGGER")
		p.on, t.triggers = t, append(t.triggers, trigger{row[1], p})
	}
	return t.triggers, err
}

// timestampsOf lists a table's TIMESTAMP columns, in lower case.
func (c *Catalog) timestampsOf(ctx context.Context, t *table) ([]string, error) {
	if t.timestamps != nil {
		return t.timestamps, nil
	}
	rows, err := c.list(ctx, `
		select column_name from information_schema.columns where table_schema = ? and table_name = ? and data_type = 'timestamp'`, t.database, t.name)
	t.timestamps = []string{}
	for _, row := range rows {
		t.timestamps = append(t.timestamps, strings.ToLower(row[0]))
	}
	return t.timestamps, err
}
