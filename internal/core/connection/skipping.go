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

// tablesIn lists the relations in the schemas ?0, and with ?1 those on the search path too. If none of the schemas exists, it lists
// those on the search path or, with ?2, in every schema. It leaves out the record tables.
const tablesIn = `
	with schemas as (select oid, nspname, nspname::text = any (?0::text[]) as named from pg_namespace where nspname !~ '^pg_|^information_schema$')
	select nspname as schema, relname as name, true as written
	from pg_class join schemas on schemas.oid = relnamespace, (select not bool_or(named) as unnamed from schemas) work
	where relkind in ('r', 'p', 'v', 'm', 'f', 'S') and pg_class.oid not in (select relation::oid from sluice.record_table)
		and (named or unnamed and ?2 or (unnamed or ?1) and nspname = any (current_schemas(false)))`

// hidingBlocks returns the blocks in which a missing right would not make the work fail. A handler that raises an error of its own
// does make it fail, unless another handler swallows that error.
func (r reach) hidingBlocks() (blocks []statement.Names) {
	swallows := slices.ContainsFunc(r.texts, func(text statement.Names) bool { return text.Swallows })
	for _, text := range r.texts {
		hiding := text.Listing
		if swallows {
			hiding = slices.Concat(hiding, text.Catching)
		}
		for _, block := range hiding {
			text.Objects, text.Computes = block.Objects, block.Computes // the schemas of the whole text count for each block
			blocks = append(blocks, text)
		}
	}
	return blocks
}

// computableTables lists the tables whose names may be computed by a block, or by a routine or a trigger that the block runs.
func (o *OwnDatabase) computableTables(ctx context.Context, block statement.Names) (tables []statement.Object, err error) {
	reached, err := o.reachOf(ctx, block)
	if err != nil {
		return nil, err
	}
	for _, text := range reached.texts {
		if !text.Computes {
			continue
		}
		var found []statement.Object
		onDefaultPath := text.ComputesUnqualified && len(block.SearchPath)+len(text.SearchPath) == 0
		schemas := pgdialect.Array(slices.Concat(block.Schemas, text.Schemas))
		if err := o.service.DB.NewRaw(tablesIn, schemas, onDefaultPath, text.ComputesSchema).Scan(ctx, &found); err != nil {
			return nil, fmt.Errorf("list the tables that the SQL may use: %w", err)
		}
		tables = append(tables, found...)
	}
	return tables, nil
}

// refuseSkipping refuses SQL that would silently skip a table which the role has not been granted yet. Sluice never hears which
// tables such SQL uses, and to grant all that it may use would open tables that no work names.
func (o *OwnDatabase) refuseSkipping(ctx context.Context) error {
	if !o.reached.computes() {
		return nil
	}
	var candidates statement.Names
	for _, block := range o.reached.hidingBlocks() {
		tables, err := o.computableTables(ctx, block)
		if err != nil {
			return err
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
		return err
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
