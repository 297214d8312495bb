package connection

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
)

// grantsShown is how many of the missing grants an error quotes.
const grantsShown = 3

// tablesIn lists the relations in the schemas ?0 or, if none of those exists, on the search path. It leaves out the data tables.
const tablesIn = `
	with named as (select nspname from pg_namespace where nspname::text = any (?0::text[]) and nspname !~ '^pg_' and nspname <> 'information_schema')
	select nspname as schema, relname as name, true as written from pg_class join pg_namespace on pg_namespace.oid = relnamespace
	where relkind in ('r', 'p', 'v', 'm', 'f', 'S')
		and (nspname in (table named) or not exists (table named) and nspname = any (current_schemas(false)))
		and pg_class.oid not in (select relation::oid from sluice.record_table)`

// refuseSkipping refuses SQL that would silently skip a table which the role has not been granted yet. Sluice never hears which
// tables such SQL uses, and to grant all that it may use would open tables that no work names.
func (o *OwnDatabase) refuseSkipping(ctx context.Context) error {
	var candidates statement.Names
	for _, text := range o.reached.skipping {
		var tables []statement.Object
		if err := o.service.DB.NewRaw(tablesIn, pgdialect.Array(text.Schemas)).Scan(ctx, &tables); err != nil {
			return fmt.Errorf("list the tables that the SQL may use: %w", err)
		}
		candidates.Objects = append(candidates.Objects, tables...)
	}
	if len(candidates.Objects) == 0 {
		return nil
	}
	needed, err := o.reachOf(ctx, candidates)
	if err != nil {
		return err
	}
	rights, err := o.rightsOn(ctx, needed)
	if err != nil {
		return fmt.Errorf("list the rights of the role %s: %w", o.role, err)
	}
	var missing []string
	for _, right := range rights {
		if right.Statement != "" {
			missing = append(missing, right.Statement)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	if more := len(missing) - grantsShown; more > 0 {
		missing = append(missing[:grantsShown], fmt.Sprintf("and %d more", more))
	}
	return fault.Invalid.New("the SQL, or a routine that it runs, computes a statement for EXECUTE and also catches errors or reads information_schema, "+
		"so it would silently skip the tables that the role %s has not been granted. Make `when insufficient_privilege then raise;` its first "+
		"handler and read pg_tables instead of information_schema, so that Sluice can grant the tables that it uses. Or grant all that it may use: %s",
		o.role, strings.Join(missing, "; "))
}
