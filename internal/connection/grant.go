package connection

import (
	"context"
	"fmt"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/migrations"
)

// Two grants on one table at once would fail with "tuple concurrently updated".
const lockRights = `select pg_advisory_xact_lock(hashtext('sluice rights'))`

// dataTables are those of Sluice's that users may read. Only merges, tag steps and the syncer write them.
func dataTables() []string {
	tables := []string{"tag", "member_tag", "graph_node", "graph_edge"}
	for _, t := range record.Types() {
		tables = append(tables, t.Name, t.SourceTable())
	}
	return tables
}

// relations gives each table, view and sequence the rights that the role ?0 should have on it: none for Sluice's
// own, ?1, but reading for the data tables, ?2. A view or a sequence that hangs on one of those is treated like it.
//
// A row policy hides other tenants' rows of the graph, but not from a view that reads with the rights of the table's owner.
// Once the tables can hold such rows, exempt is that owner, and such a view counts as one of Sluice's own tables.
const relations = `
	with recursive ours as (
		select to_regclass(name)::oid as oid, name = any (?2::text[]) as data, (
			select relowner from pg_class where oid = to_regclass(name) and relrowsecurity
				and exists (select from kg_graph where tenant <> 'default' and target = '')) as exempt
		from unnest(?1::text[]) name
		union select oid, false, null from pg_class where relname in ('sluice_savepoint', 'sluice_rejected') -- of pipelines, in any schema
		union
		select coalesce(ev_class, objid), data and not exists (
			select from pg_class reader join pg_roles owner on owner.oid = relowner
			where reader.oid = ev_class and exempt is not null and (rolbypassrls or pg_has_role(relowner, exempt, 'usage'))
				and not exists (
					select from pg_options_to_table(reloptions) where case when option_name = 'security_invoker' then option_value::bool end)),
			exempt
		from ours
			join pg_depend on refclassid = 'pg_class'::regclass and refobjid = ours.oid
				and classid in ('pg_class'::regclass, 'pg_rewrite'::regclass)
			left join pg_rewrite on classid = 'pg_rewrite'::regclass and pg_rewrite.oid = objid
	), relations as (
		select pg_class.oid, relkind, relnamespace, relowner, case
			when (select not bool_and(data) from ours where ours.oid = pg_class.oid) then '{}'
			when pg_class.oid in (select oid from ours) then '{select}'
			when relkind = 'S' then '{usage}' else '{select, insert, update, delete, truncate}' end::text[] as rights
		from pg_class join pg_namespace on pg_namespace.oid = relnamespace
		where relkind in ('r', 'p', 'v', 'm', 'f', 'S') and nspname !~ '^pg_' and nspname <> 'information_schema'
			and has_schema_privilege(relnamespace, 'usage')
			and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = pg_class.oid and deptype = 'e')
	)`

const missingGrants = relations + `
	select format('grant %s on %s to %I', string_agg(privilege, ', '), oid::regclass, ?0) from relations, unnest(rights) privilege
	where case when relkind = 'S'
		then not has_sequence_privilege(?0, oid, privilege) and has_sequence_privilege(oid, privilege || ' with grant option')
		else not has_table_privilege(?0, oid, privilege) and has_table_privilege(oid, privilege || ' with grant option') end
	group by oid
	union
	select format('grant usage on schema %s to %I', relnamespace::regnamespace, ?0) from relations
	where not has_schema_privilege(?0, relnamespace, 'usage') and has_schema_privilege(relnamespace, 'usage with grant option')`

// overreach lists some of what the role ?0, or one that it may become, can do and must not. Views count, since one
// keeps its grants when it is replaced; but not the role's own, which act with no more rights than it has.
const overreach = relations + `, roles as (select * from pg_roles where pg_has_role(?0, oid, 'member'))
	select relations.oid::regclass::text from relations, roles
	where (relkind = 'r' or relkind <> 'S' and relowner <> roles.oid) and rights <@ '{select}' and (
		rights = '{}' and has_any_column_privilege(roles.oid, relations.oid, 'select')
		or has_any_column_privilege(roles.oid, relations.oid, 'insert, update')
		or has_table_privilege(roles.oid, relations.oid, 'delete, truncate, trigger'))
	union select 'through CREATEROLE' from roles where rolcreaterole
	union select 'through ' || rolname from roles where rolname in ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
	order by 1 limit 3`

// grant gives the role the rights that it lacks, as far as Sluice may give them, and refuses one that has too many.
// It runs at each use, since default privileges would cover neither other owners' tables nor spare Sluice's next ones.
func (s *Service) grant(ctx context.Context, role string) error {
	args := []any{role, pgdialect.Array(migrations.Tables()), pgdialect.Array(dataTables())}
	return s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, lockRights); err != nil {
			return err
		}
		var reached, grants []string
		if err := tx.NewRaw(overreach, args...).Scan(ctx, &reached); err != nil {
			return fmt.Errorf("check the rights of the role %s: %w", role, err)
		}
		if len(reached) > 0 {
			return fault.Forbidden.New("the role %s, which runs users' SQL, can reach Sluice's own tables (%s): "+
				"revoke that, or name a role with no rights in %s. A view over graph_node or graph_edge needs security_invoker instead",
				role, strings.Join(reached, ", "), userSQLVariable)
		}
		if err := tx.NewRaw(missingGrants, args...).Scan(ctx, &grants); err != nil || len(grants) == 0 {
			return err
		}
		// After the listing: a table of a newer release would have been taken for the user's.
		if version, err := migrations.Version(ctx, tx); err != nil || version != migrations.Latest() {
			return err
		}
		_, err := tx.Tx.ExecContext(ctx, strings.Join(grants, ";")) // past bun, which would read a ? in a name
		return err
	})
}
