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

func TestSQLIsRefusedOnlyIfItCouldSkipATableSilently(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		create table log_1 (n int); create table leads (n int); create table salaries (); create schema crm; create table crm.notes ();
		create function clear(name text) returns void language plpgsql as $$ begin execute format('delete from %I', name); end $$;
		create function route() returns trigger language plpgsql as $$ begin execute 'insert into log_' || new.n || ' values (1)'; return null; end $$;
		create table routed (n int); create trigger route before insert on routed for each row execute function route()`)
	for sql, refused := range map[string]bool{
		`do $$ begin perform clear('log_1'); exception when others then null; end $$`:                                               true,
		`do $$ begin insert into routed values (1); exception when others then null; end $$`:                                        true,
		`select clear(table_name) from information_schema.tables where table_name ~ '^log'`:                                         true,
		`do $$ begin delete from crm.notes; execute format('delete from %I', 'log_' || 1); exception when others then null; end $$`: true,

		`do $$ begin execute format('delete from crm.%I', lower('NOTES')); delete from crm.notes; exception when others then null; end $$`: false,
		`do $$ begin delete from leads; exception when others then null; end $$; select clear('leads')`:                                    false,
		`do $$ begin perform clear('leads'); exception when others then raise exception 'not cleared: %', sqlerrm; end $$`:                 false,
		`insert into routed select count(*) from information_schema.schemata`:                                                              false,
		`do $$ declare c text; begin for c in select column_name from information_schema.columns where table_name = 'leads' loop
			execute format('update leads set %I = 0', c); end loop; end $$`: false,
	} {
		if _, err := s.Database(t.Context(), s.DB, "", sql); refused {
			require.ErrorContains(t, err, "would silently skip", sql)
		} else {
			require.NoError(t, err, sql)
		}
		assert.NotContains(t, takeGrants(t, s), "salaries", sql)
	}
	testbed.Exec(t, s.DB, `grant all on log_1, leads, salaries, routed to `+usersRole(t, s))
	_, err := s.Database(t.Context(), s.DB, "", `do $$ begin execute format('delete from %I.notes', lower('CRM')); exception when others then null; end $$`)
	require.ErrorContains(t, err, "on crm.notes to")
}
