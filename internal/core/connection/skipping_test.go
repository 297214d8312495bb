package connection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestSQLThatWouldSkipTablesIsRefusedAndGrantedNoneOfThem(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	const catching = `begin execute 'insert into log_' || abs(1) || ' values (1)'; exception when others then null; end`
	testbed.Exec(t, s.DB, `
		create table log_1 (n int); create table salaries ();
		create function quietly() returns void language plpgsql as $$ `+catching+` $$`)
	for _, sql := range []string{
		`do $$ ` + catching + ` $$`, `select quietly()`,
		`do $$ declare t text; begin for t in select table_name from information_schema.tables where table_name like 'log%' loop
			execute format('insert into %I values (1)', t); end loop; end $$`,
	} {
		_, err := s.Database(t.Context(), s.DB, "", sql)
		require.ErrorContains(t, err, "on log_1 to "+usersRole(t, s), sql)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
		assert.Empty(t, takeGrants(t, s), sql)
	}

	// These follow the error's remedies.
	require.NoError(t, asUser(t, s, `
		do $$ declare t text; begin for t in select tablename from pg_tables where tablename like 'log%' loop
			begin execute format('insert into %I values (1)', t); exception when insufficient_privilege then raise; when others then null; end;
		end loop; end $$`))
	assert.Equal(t, []string{"log_1"}, takeGrants(t, s))
	testbed.Exec(t, s.DB, `grant select, insert, update, delete, truncate on log_1, salaries to `+usersRole(t, s))
	require.NoError(t, asUser(t, s, `select quietly()`))
	assert.Equal(t, 2, testbed.Value[int](t, s.DB, `select count(*) from log_1`))
}
