package connection

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
)

// The queries on the catalogue run at each use of the role, and planning one costs more than running it. So they are prepared,
// and they hide their arrays in subqueries, which lets the server keep one plan. "offset 0" keeps a lookup on its index, so that
// the cost does not grow with the number of tables in the database. None of them locks a table of the user's.

// ours lists Sluice's own tables, $2, and marks as data the record tables, $3, which users may read. A view or a sequence that depends on such
// a table is treated like it. A record table is found by its OID, since an application's table may have its name. The features' tables are
// named here and not registered, because a binary without a feature must still protect them.
//
// A row policy hides other tenants' rows of the graph, but not from a view that reads with the rights of the table's owner. Once the tables
// can hold such rows, exempt is that owner, and such a view counts as one of Sluice's private tables.
const ours = `
	with recursive ours as (
		select relation::oid as oid, placed as data, (
			select relowner from pg_class where oid = relation and relrowsecurity
				and exists (select from sluice.kg_graph where tenant <> 'default' and target = '')) as exempt
		from sluice.record_table
		union select to_regclass('sluice.' || name), false, null from unnest((select $2::text[])) name where name <> all ((select $3::text[])::text[])
		union select oid, false, null from pg_class where relname in ('sluice_savepoint', 'sluice_rejected') -- of pipelines, in any schema
		union
		select coalesce(ev_class, objid), data and not exists (
			select from pg_class reader join pg_roles owner on owner.oid = relowner
			where reader.oid = ev_class and exempt is not null and (rolbypassrls or pg_has_role(relowner, exempt, 'usage'))
				and not exists (
					select from pg_options_to_table(reloptions) where case when option_name = 'security_invoker' then option_value::bool end)
			offset 0),
			exempt
		from ours, lateral (
			select objid, case when classid = 'pg_rewrite'::regclass then (select ev_class from pg_rewrite where oid = objid) end as ev_class
			from pg_depend where refclassid = 'pg_class'::regclass and refobjid = ours.oid
				and classid in ('pg_class'::regclass, 'pg_rewrite'::regclass)
			offset 0) dependent
	)`

// relations gives each table, view and sequence among the candidates the rights that the role may have on it. The role may read Sluice's
// record tables, and has no right on its private ones.
const relations = `, relations as (
		select candidates.oid, relkind, relowner, case
			when not data then '{}' when data then '{select}'
			when relkind = 'S' then '{usage}' else '{select, insert, update, delete, truncate}' end::text[] as rights
		from candidates, lateral (
			select relkind, relowner from pg_class
			where oid = candidates.oid and relkind in ('r', 'p', 'v', 'm', 'f', 'S') and has_schema_privilege(relnamespace, 'usage')
				and (select nspname !~ '^pg_' and nspname <> 'information_schema' from pg_namespace where oid = relnamespace)
				and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = pg_class.oid and deptype = 'e' offset 0)
			offset 0) relation
	)`

// excessRights lists up to three forbidden rights of the role $1, or of a role that it may become. Views count, because a view keeps its
// grants when it is replaced. The role's own views do not, because they act with no more rights than the role has.
const excessRights = ours + `, candidates as (select oid, bool_and(data) as data from ours group by oid)` + relations + `,
	roles as (select oid, rolname, rolcreaterole from pg_roles where pg_has_role($1::name, oid, 'member'))
	select array_to_string(array(
		select relations.oid::regclass::text from relations, roles
		where (relkind = 'r' or relkind <> 'S' and relowner <> roles.oid) and (
			rights = '{}' and has_any_column_privilege(roles.oid, relations.oid, 'select')
			or has_any_column_privilege(roles.oid, relations.oid, 'insert, update')
			or has_table_privilege(roles.oid, relations.oid, 'delete, truncate, trigger'))
		union select 'through CREATEROLE' from roles where rolcreaterole
		union select 'through ' || rolname from roles where rolname in ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
		order by 1 limit 3), ', ')`

// rowQuerier is a pool or a transaction.
type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// checkRights refuses a role that has too many rights.
func checkRights(ctx context.Context, db rowQuerier, role string) error {
	var reached string
	if err := db.QueryRowContext(ctx, excessRights, connect.Prepared, role, migrations.Tables(), migrations.RecordTables()).Scan(&reached); err != nil {
		return fmt.Errorf("check the rights of the role %s: %w", role, err)
	}
	if reached != "" {
		return fault.Private(fault.Forbidden.New("the role %s, which runs users' SQL, can reach Sluice's own tables (%s): "+
			"revoke that, or name a role with no rights in %s. A view over graph_node or graph_edge needs security_invoker instead",
			role, reached, userSQLVariable))
	}
	return nil
}

// scanPrepared runs a prepared query on the catalogue as Sluice's own user, and appends its rows to the slice that into points to.
func (o *OwnDatabase) scanPrepared(ctx context.Context, into any, query string, args ...any) error {
	rows, err := o.service.DB.DB.QueryContext(ctx, query, append([]any{connect.Prepared}, args...)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return errors.Join(o.service.DB.ScanRows(ctx, rows, into), rows.Err())
}
