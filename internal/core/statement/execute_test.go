package statement_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/statement"
)

func TestABlockSkipsTablesIfItComputesThemAndHidesTheirDenial(t *testing.T) {
	t.Parallel()
	const computed, swallowed = `execute 'table ' || name; `, `exception when others then null;`
	for body, want := range map[string]bool{
		computed: false, computed + swallowed: true,
		`execute format('table %I', name); ` + swallowed:                                                                                                 true,
		`execute format('table %1$I', name); ` + swallowed:                                                                                               true,
		`execute format('insert into %I values (%L)', 'a', f(x, y)) using z; ` + swallowed:                                                               false,
		`execute 'delete from a where x = ' || quote_literal(x || y); ` + swallowed:                                                                      false,
		`create trigger t after insert on a execute function f(); ` + swallowed:                                                                          false,
		computed + `exception when unique_violation then null;`:                                                                                          false,
		computed + `exception when sqlstate '23505' then null;`:                                                                                          false,
		computed + `exception when sqlstate '42501' then null;`:                                                                                          true,
		computed + `exception when unique_violation then raise; when others then null;`:                                                                  true,
		computed + `exception when insufficient_privilege or undefined_table then null;`:                                                                 true,
		computed + `exception when insufficient_privilege then raise; when others then null;`:                                                            false,
		computed + `exception when others then raise notice 'failed: %', sqlerrm; raise;`:                                                                false,
		computed + `exception when others then raise exception 'failed';`:                                                                                false,
		`execute format('update a set %I = 1', name); ` + swallowed:                                                                                      false,
		`execute 'update a set b = 1 where ' || test; ` + swallowed:                                                                                      true,
		`execute 'select ' || quote_ident(name) || '()'; ` + swallowed:                                                                                   true,
		`begin ` + computed + `exception when others then raise 'failed'; end; exception when insufficient_privilege then raise; when others then null;`: true,
		computed + `exception when others then if x then raise; end if;`:                                                                                 true,
		`begin ` + computed + `exception when others then raise; end; ` + swallowed:                                                                      true,
		`for name in execute 'select table_name from information_schema.tables' loop ` + computed + `end loop;`:                                          true,
	} {
		names := statement.NamesIn(`do $$ begin ` + body + ` end $$`)
		computes := func(block statement.Names) bool { return block.Computes }
		assert.Equal(t, want, slices.ContainsFunc(names.Listing, computes) || names.Swallows && slices.ContainsFunc(names.Catching, computes), body)
	}
}
