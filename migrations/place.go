package migrations

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Group is the record tables of one feature. They wait in the schema sluice until all of their names are free, and are then
// placed in the default schema. SQL names them without a schema, so it must not run until Require has passed: it could read or
// change an application's table.
type Group []string

// The groups.
var (
	JobTables      = Group{"job", "company", "tag", "job_tag", "company_tag", "job_source", "company_source", "job_tag_source", "company_tag_source"}
	MemberTagTable = Group{"member_tag"}
	GraphTables    = Group{"graph_node", "graph_edge"}
)

// ErrNotPlaced is in the error for a group whose names do not lead to Sluice's tables.
var ErrNotPlaced = errors.New("one of Sluice's record tables is not available")

// obstacle selects the reason why the names $1 do not all lead to Sluice's tables, or an empty text if they do. It locks none of them. A table
// also defines a type of its name, so a type can take the name too.
const obstacle = `
	select coalesce((
		select case
			when holder is not null then format('the name %s is taken by the %s. Rename that', name, holder) || case when placed then '' else
				', or create an empty schema and name it first in SLUICE_DATABASE_URL, as in search_path=records,public' end
			when placed then format('the table %s has been renamed, moved or dropped. Put it back', name)
			when current_schema() is null then format('there is no schema for the table %s. Create the one that search_path names', name)
			when not has_schema_privilege(current_schema(), 'create') then
				format('the table %s cannot be made. Have an administrator run: grant create on schema %I to %I', name, current_schema(), current_user)
			else format('the table %s is not in its place yet. Run any command of Sluice as the owner of its tables', name) end
		from sluice.record_table, lateral (select ` + holder + ` as holder) other
		where name = any ($1::text[]) and (not placed or to_regclass(name) is distinct from relation)
		order by holder is null, name limit 1), '')`

// holder describes the object, if there is one, that has taken the name of a row of record_table. One anywhere on the search path
// counts, since Sluice's table would hide it from an application with the same path. The exception is a path that begins with a
// schema which the operator has made for the record tables alone.
const holder = `(
	select type || ' ' || identity from (
		select 'pg_class'::regclass as class, to_regclass(record_table.name)::oid as id
		union all select 'pg_type'::regclass, to_regtype(record_table.name)) named, pg_identify_object(class, id, 0)
	where id is not null and to_regclass(record_table.name) is distinct from relation and (
		placed or schema = quote_ident(current_schema()) or current_schema() = current_user or exists (
			select from pg_class where relnamespace = to_regnamespace(quote_ident(current_schema())) and relkind <> 'i'
				and oid not in (select relation from sluice.record_table)))
	limit 1)`

// Require refuses unless the group's names lead to Sluice's tables. Given a pool, it first places a group whose names have become free.
func (g Group) Require(ctx context.Context, db bun.IDB) error {
	check := func() error {
		var reason string
		err := db.NewRaw(strings.Replace(obstacle, "$1", "?", 1), pgdialect.Array([]string(g))).Scan(ctx, &reason)
		return refusal(reason, err)
	}
	err := check()
	pool, isPool := db.(*bun.DB)
	if !isPool || !errors.Is(err, ErrNotPlaced) {
		return err
	}
	if err := place(ctx, pool, g); err != nil {
		return err
	}
	return check()
}

// RequireOn is Require for a connection of pgx's. It places nothing.
func (g Group) RequireOn(ctx context.Context, conn *pgx.Conn) error {
	var reason string
	err := conn.QueryRow(ctx, obstacle, pgx.QueryExecModeCacheStatement, []string(g)).Scan(&reason)
	return refusal(reason, err)
}

// Placed is Require for work that can do without the group. It reports whether the group is available.
func (g Group) Placed(ctx context.Context, db bun.IDB) (bool, error) {
	err := g.Require(ctx, db)
	if errors.Is(err, ErrNotPlaced) {
		return false, nil
	}
	return err == nil, err
}

// RecordTable returns the quoted name of one of Sluice's record tables, wherever it is. A table that is not placed yet is empty, so a list
// that reads several tables still shows the rows of the others.
func RecordTable(ctx context.Context, db bun.IDB, name string) (table bun.Safe, err error) {
	err = db.NewRaw(`select relation::text from sluice.record_table where name = ?`, name).Scan(ctx, &table)
	return table, err
}

func refusal(reason string, err error) error {
	if err != nil {
		return fmt.Errorf("find the record tables: %w", err)
	}
	if reason != "" {
		return fault.Conflict.New("%w: %s", ErrNotPlaced, reason)
	}
	return nil
}

// placeable lists the waiting tables that this role can place.
const placeable = `
	select name from sluice.record_table join pg_class on pg_class.oid = relation
	where not placed and pg_has_role(relowner, 'usage') and has_schema_privilege(current_schema(), 'create') and ` + holder + ` is null`

// moves gives the statements that move the tables ? to the default schema. Their indexes go with them, so those whose names are
// taken there get others. An application's table that was renamed to free its name still has its job_pkey, for instance.
const moves = `
	with moved as (select relation from sluice.record_table where name = any (?::text[]) and current_schema() <> 'sluice')
	select format('alter index sluice.%I rename to %I', relname, 'sluice_' || relname)
	from moved join pg_index on indrelid = relation join pg_class on pg_class.oid = indexrelid
	where to_regclass(format('%I.%I', current_schema(), relname)) is not null
	union all
	select format('alter table %s set schema %I', relation, current_schema()) from moved`

// place moves each group whose names are all free. A group that is locked, as it is during a backup, goes on waiting.
func place(ctx context.Context, db *bun.DB, groups ...Group) error {
	ready := func(ctx context.Context, db bun.IDB) (names []string, err error) {
		var free []string
		err = db.NewRaw(placeable).Scan(ctx, &free)
		for _, group := range groups {
			if !slices.ContainsFunc(group, func(name string) bool { return !slices.Contains(free, name) }) {
				names = append(names, group...)
			}
		}
		return names, err
	}
	if names, err := ready(ctx, db); err != nil || names == nil {
		return err
	}
	err := db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, lockSchema+`; set local lock_timeout = '2s'`); err != nil {
			return err
		}
		names, err := ready(ctx, tx)
		if err != nil || names == nil {
			return err
		}
		var statements []string
		if err := tx.NewRaw(moves, pgdialect.Array(names)).Scan(ctx, &statements); err != nil {
			return err
		}
		if _, err := tx.Tx.ExecContext(ctx, strings.Join(statements, "; ")); err != nil { // past bun, which would read a ? in a name
			return err
		}
		_, err = tx.ExecContext(ctx, `update sluice.record_table set placed = true where name in (?)`, bun.List(names))
		return err
	})
	if failure, ok := errors.AsType[*pgconn.PgError](err); err == nil || ok && failure.Code == pgerrcode.LockNotAvailable {
		return nil
	}
	return fmt.Errorf("move the record tables to the default schema: %w", err)
}

// Schema holds Sluice's private tables.
const Schema = "sluice"

var (
	tables   = sync.OnceValue(func() []string { return append(created("table"), "schema_migration") })
	routines = sync.OnceValue(func() []string { return created("function|aggregate") })
)

// Tables lists every table that is Sluice's, without its schema.
func Tables() []string { return slices.Clone(tables()) }

// RecordTables lists the tables that users query, which lie in the default schema. All others are private.
func RecordTables() []string { return slices.Concat(JobTables, MemberTagTable, GraphTables) }

// QualifiedTables lists every table as Sluice's SQL names it.
func QualifiedTables() []string {
	names, records := Tables(), RecordTables()
	for i, name := range names {
		if !slices.Contains(records, name) {
			names[i] = Schema + "." + name
		}
	}
	return names
}

// created lists the objects that the migrations create, of the kinds that a regular expression matches.
func created(kinds string) (names []string) {
	statement := regexp.MustCompile(`(?m)^create (?:` + kinds + `) (?:sluice\.)?(\w+)`)
	entries, _ := files.ReadDir(".") // what is embedded always reads
	for _, entry := range entries {
		script, _ := files.ReadFile(entry.Name())
		for _, match := range statement.FindAllSubmatch(script, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}
