package connection

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/core/statement"
)

// reachable follows the names $2 to the relations on which the role $1 needs rights, and to the routines that it would run.
//
// A relation leads to what its rules and policies use. One that is written also leads to what its defaults, checks and triggers
// use, and to the triggers of its partitions and of the tables that its foreign keys cascade to. A view reads its tables with its
// owner's rights, so those are passed through and not needed. A SECURITY DEFINER routine leads nowhere, for the same reason.
//
// A last row, marked stateful, says that something on the way may leave state in a session: a routine that is not PostgreSQL's own,
// a foreign table, or a definition that calls set_config or setseed.
const reachable = `
	with recursive reached (class, oid, needed, written, named) as (
		select found.class::oid, found.oid, true, written, true
		from jsonb_to_recordset($2::jsonb) names (schema name, name name, routine bool, written bool), lateral (
			select 'pg_class'::regclass as class, oid from pg_class
			where not routine and relname = names.name
				and case when schema = '' then pg_table_is_visible(oid) else schema = (select nspname from pg_namespace where oid = relnamespace) end
			union all
			select 'pg_proc'::regclass, oid from pg_proc
			where routine and proname = names.name and oid >= 16384
				and case when schema = '' then pg_function_is_visible(oid) else schema = (select nspname from pg_namespace where oid = pronamespace) end
			offset 0) found
		union
		select next.*, false from reached, lateral (
			select refclassid, refobjid, part.needed, part.written from (
				select 'pg_rewrite'::regclass as class, oid, reached.written, (
					select pg_get_userbyid(relowner) = $1::name or exists (
						select from pg_options_to_table(reloptions) where case when option_name = 'security_invoker' then option_value::bool end)
					from pg_class where oid = ev_class) as needed
				from pg_rewrite where ev_class = reached.oid and (ev_type = '1' or reached.written)
					and (select relkind <> 'm' from pg_class where oid = ev_class)
				union all select 'pg_policy'::regclass, oid, false, true from pg_policy where polrelid = reached.oid
				union all select 'pg_attrdef'::regclass, oid, false, true from pg_attrdef where adrelid = reached.oid and reached.written
				union all select 'pg_trigger'::regclass, oid, false, true from pg_trigger where tgrelid = reached.oid and reached.written
				union all select 'pg_constraint'::regclass, oid, false, true from pg_constraint
					where conrelid = reached.oid and contype = 'c' and reached.written
				union all select 'pg_proc'::regclass, oid, provolatile = 'v', true from pg_proc where oid = reached.oid and not prosecdef
				offset 0) part, lateral (
				select refclassid, refobjid from pg_depend
				where classid = part.class and objid = part.oid and deptype = 'n' and refobjid <> reached.oid
					and refclassid in ('pg_class'::regclass, 'pg_proc'::regclass)
				offset 0) used
			where (part.class = 'pg_proc'::regclass) = (reached.class = 'pg_proc'::regclass)
			union all
			select reached.class, inhrelid, false, true from pg_inherits
			where reached.class = 'pg_class'::regclass and reached.written and inhparent = reached.oid
			union all
			select reached.class, (select conrelid from pg_constraint where oid = tgconstraint), false, true from pg_trigger
			where reached.class = 'pg_class'::regclass and reached.written and tgrelid = reached.oid
				and (select confrelid = tgrelid and array[confupdtype, confdeltype]::text[] && '{c, n, d}' from pg_constraint where oid = tgconstraint)
			offset 0) next
	)
	select oid::int8, named, null as body, false as stateful from reached
	where class = 'pg_class'::regclass and (needed or (select relkind = 'S' from pg_class where oid = reached.oid))
	union all
	select reached.oid::int8, false, body, false from reached, lateral (
		select concat_ws('; ', array_to_string(proconfig, '; '), prosrc) as body from pg_proc where oid = reached.oid and not prosecdef offset 0) routine
	where class = 'pg_proc'::regclass
	union all
	select 0, false, null, true where exists (
		select from reached where class = 'pg_proc'::regclass or (select relkind = 'f' from pg_class where oid = reached.oid) or exists (
			select from (
				select ev_action::text from pg_rewrite where ev_class = reached.oid
				union all select concat(polqual, polwithcheck) from pg_policy where polrelid = reached.oid
				union all select adbin::text from pg_attrdef where adrelid = reached.oid and written
				union all select conbin::text from pg_constraint where conrelid = reached.oid and written
				offset 0) definition (tree)
			where tree like any (array[
				'%:funcid ' || 'pg_catalog.set_config'::regproc::oid || ' %', '%:funcid ' || 'pg_catalog.setseed'::regproc::oid || ' %'])))`

// reach lists the objects on which some work needs rights.
type reach struct {
	// relations maps an OID to true if the work names the relation itself, and to false if it reaches it through another object.
	relations map[int64]bool
	schemas   map[string]bool
	anySchema bool
	// namesAny is set if the work names a relation, a routine or a schema, whether or not that exists.
	namesAny bool
	// builtInOnly is set if nothing that the work reaches may leave state in its session.
	builtInOnly bool
	// texts has the names in the work's own SQL, and in the body of each routine that it runs.
	texts []statement.Names
}

// computes reports whether the work, or a routine that it runs, builds SQL in which a table's name may be computed.
func (r reach) computes() bool {
	return slices.ContainsFunc(r.texts, func(text statement.Names) bool { return text.Computes })
}

// reachOf follows names through the catalogue and through the bodies of routines, until it finds no new name.
func (o *OwnDatabase) reachOf(ctx context.Context, names statement.Names) (reach, error) {
	found := reach{relations: map[int64]bool{}, schemas: map[string]bool{}, builtInOnly: true}
	seen, routines, path := map[statement.Object]bool{}, map[int64]bool{}, map[string]bool{"": true}
	for texts, first := []statement.Names{names}, true; len(texts) > 0; first = false {
		var fresh []statement.Object
		found.texts = append(found.texts, texts...)
		for _, text := range texts {
			found.namesAny = found.namesAny || len(text.Objects)+len(text.Schemas) > 0
			found.anySchema = found.anySchema || text.AnySchema
			for _, schema := range text.Schemas {
				found.schemas[schema] = true
			}
			for _, name := range objectsOf(text, path) {
				if !seen[name] {
					fresh, seen[name] = append(fresh, name), true
				}
			}
		}
		objects, err := o.follow(ctx, fresh)
		if err != nil {
			return found, fmt.Errorf("find the tables that the SQL uses: %w", err)
		}
		texts = nil
		for _, object := range objects {
			switch {
			case object.Stateful:
				found.builtInOnly = false
			case object.Body == nil:
				found.relations[object.OID] = found.relations[object.OID] || first && object.Named
			case !routines[object.OID]:
				texts, routines[object.OID] = append(texts, statement.NamesInRoutine(*object.Body)), true
			}
		}
	}
	return found, nil
}

// objectsOf lists the objects that a text may mean. It adds the text's search path to path, since that holds for what it calls too.
func objectsOf(text statement.Names, path map[string]bool) (objects []statement.Object) {
	for _, schema := range text.SearchPath {
		path[schema] = true
	}
	for _, name := range text.Objects {
		if name.Schema != "" {
			objects = append(objects, name)
			continue
		}
		for name.Schema = range path {
			objects = append(objects, name)
		}
	}
	return objects
}

// reachedObject is a relation, a routine with its Body, or the row that is marked Stateful.
type reachedObject struct {
	OID      int64 `bun:"oid"`
	Named    bool
	Body     *string
	Stateful bool
}

func (o *OwnDatabase) follow(ctx context.Context, names []statement.Object) (objects []reachedObject, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	encoded, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	err = o.scanPrepared(ctx, &objects, reachable, o.role, string(encoded))
	return objects, err
}
