package migrations

import (
	"context"
	"fmt"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
)

// ClientGrants returns the statements that let a role, given in quoted form, open a Client and enqueue tasks.
func ClientGrants(role string) string {
	return fmt.Sprintf("grant usage on schema sluice to %s; "+
		"grant select on sluice.schema_migration, sluice.installation, sluice.record_table to %[1]s; grant select, insert on sluice.task to %[1]s", role)
}

// objects lists Sluice's objects, given its tables ?0 and its routines ?1. barred has the privileges that other roles must not hold, where
// NULL means all. mark is the privilege that marks the object as sealed. The schema sluice is left out if it is the default schema too.
const objects = `
	with tables as (
		select pg_class.oid, placed from pg_class left join sluice.record_table on relation = pg_class.oid
		where pg_class.oid = any (array(
			select relation::oid from sluice.record_table
			union select oid from pg_class where relnamespace = 'sluice'::regnamespace and relname = any (?0::name[])
				and relname::text not in (select name from sluice.record_table)))
	), relations as (
		table tables
		union all
		select objid, false from tables, lateral (
			select objid from pg_depend where refclassid = 'pg_class'::regclass and refobjid = tables.oid and classid = refclassid and deptype = 'i'
				and (select relkind = 'S' from pg_class where oid = objid) offset 0) sequence
	)
	select 'table' as kind, format('%s.%I', relnamespace::regnamespace, relname) as name, relowner as owner, 'SELECT' as mark,
		relacl || array(select unnest(attacl) from pg_attribute where attrelid = oid and not attisdropped) as acl,
		case when placed then '{INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER}'::text[] end as barred
	from relations join pg_class using (oid)
	union all
	select 'routine', format('sluice.%I(%s)', proname, oidvectortypes(proargtypes)), proowner, 'EXECUTE', proacl, null
	from pg_proc where pronamespace = 'sluice'::regnamespace and proname = any (?1::name[])
	union all
	select 'schema', 'sluice', nspowner, 'USAGE', nspacl, null from pg_namespace
	where nspname = 'sluice' and nspname <> all (current_schemas(false))`

// privileges expands an object's acl. aclexplode refuses an empty array.
const privileges = `aclexplode(nullif(acl, '{}'))`

// unsealed selects the objects that this role owns and has not sealed yet.
func unsealed(db bun.IDB) *bun.RawQuery {
	return db.NewRaw(`
		select * from (`+objects+`) objects where pg_has_role(owner, 'usage')
			and not exists (select from `+privileges+` where grantee = owner and is_grantable)`,
		pgdialect.Array(tables()), pgdialect.Array(routines()))
}

// Grant is the privileges that a role other than the owner holds on an object of Sluice's, beyond reading a record table.
type Grant struct {
	// Role is quoted, and is "public" for every role.
	Role string
	// Kind is table, routine or schema. A sequence counts as a table.
	Kind       string
	Name       string
	Privileges []string `bun:",array"`
}

func (g Grant) String() string {
	return fmt.Sprintf("%s on %s %s", strings.ToLower(strings.Join(g.Privileges, ", ")), g.Kind, g.Name)
}

// Grants lists what other roles have been granted, in the order of the roles.
func Grants(ctx context.Context, db bun.IDB) ([]Grant, error) {
	return grantsOn(ctx, db, db.NewRaw(objects, pgdialect.Array(tables()), pgdialect.Array(routines())))
}

func grantsOn(ctx context.Context, db bun.IDB, objects *bun.RawQuery) (grants []Grant, err error) {
	err = db.NewRaw(`
		select case grantee when 0 then 'public' else grantee::regrole::text end as role, kind, name, array_agg(distinct privilege_type) as privileges
		from (?) objects, `+privileges+` where grantee <> owner and (barred is null or privilege_type = any (barred))
		group by 1, 2, 3 order by 1, 2, 3`, objects).Scan(ctx, &grants)
	if err != nil {
		return nil, fmt.Errorf("list the grants on Sluice's tables: %w", err)
	}
	return grants, nil
}

// seal closes each object to other roles once: when a migration has made or moved it, or a restore has made it anew. Those are
// the moments at which default privileges open it, and a grant of theirs cannot be told from one that was made on purpose.
// So every grant is revoked, and written to the audit log. What an operator grants afterwards stays.
//
// The mark of a sealed object is a grant option for its owner, which changes nothing, since an owner has every option anyway.
// Being a privilege itself, the mark is lost exactly when a restore leaves the privileges out.
func seal(ctx context.Context, tx bun.Tx) (roles []string, err error) {
	grants, err := grantsOn(ctx, tx, unsealed(tx))
	if err != nil {
		return nil, err
	}
	var statements []string
	// Every role may execute a new routine, though no acl says so.
	err = tx.NewRaw(`
		select format('grant %s on %s %s to %s with grant option', mark, kind, name, owner::regrole)
			|| case kind when 'routine' then format('; revoke all on routine %s from public', name) else '' end
		from (?) objects`, unsealed(tx)).Scan(ctx, &statements)
	if err != nil {
		return nil, err
	}
	revoked := map[string][]string{}
	for _, grant := range grants {
		if revoked[grant.Role] == nil {
			roles = append(roles, grant.Role)
		}
		revoked[grant.Role] = append(revoked[grant.Role], grant.String())
		statements = append(statements, fmt.Sprintf("revoke %s from %s cascade", grant, grant.Role))
	}
	if _, err := tx.Tx.ExecContext(ctx, strings.Join(statements, "; ")); err != nil { // past bun, which would read a ? in a name
		return nil, fmt.Errorf("close Sluice's tables to other roles: %w", err)
	}
	for _, role := range roles {
		_, err := tx.ExecContext(ctx, `insert into sluice.audit_log (actor, action, target, detail) values ('sluice', 'grant.revoke', ?, ?)`,
			"role/"+role, strings.Join(revoked[role], "; "))
		if err != nil {
			return nil, err
		}
	}
	return roles, nil
}
