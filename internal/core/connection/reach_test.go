package connection_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/testbed"
)

// takeGrants lists the relations on which the users' role has a right, and revokes those rights and the use of the schemas.
func takeGrants(t *testing.T, s *connection.Service) []string {
	t.Helper()
	role := usersRole(t, s)
	tables := testbed.Value[[]string](t, s.DB, `
		select distinct oid::regclass::text from pg_class, aclexplode(relacl) where grantee = ?::regrole`, role)
	testbed.Exec(t, s.DB, `drop owned by `+role)
	return tables
}

const application = `
	create schema crm;
	create table leads (id serial primary key, email text); create table email (); create table crm.leads (id int); create table "Odd ?name" ();
	create table audit (n int); create table rates (n int); create table secret (n int); create sequence crm.numbers;
	create view plain as table leads; create view invoking with (security_invoker) as table rates;
	create function rate() returns bigint language plpgsql as $$ begin return (select count(*) from rates); end $$;
	create function atomic_rate() returns bigint begin atomic select rate() + count(*) from audit; end;
	create function crm.count_leads() returns bigint language sql set search_path = crm as 'select count(*) from leads';
	create function defined() returns bigint language sql security definer as 'select count(*) from secret';
	create view calling as select rate();
	create function note() returns trigger language plpgsql as $$ begin insert into audit values (1); return null; end $$;
	create table orders (id bigint primary key default nextval('crm.numbers'));
	create trigger note after insert on orders execute function note();
	create table parts (n int) partition by list (n); create table part partition of parts default;
	create trigger note after insert on part for each row execute function note();
	create table parent (id int primary key); create table child (id int references parent on delete cascade);
	create trigger note after delete on child for each row execute function note();
	insert into parent values (1); insert into child values (1);
	create table guarded (n int); alter table guarded enable row level security; create policy p on guarded using (n in (table rates))`

func TestWorkIsGrantedWhatItUsesAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, application)
	for sql, want := range map[string]string{
		`select 1`: "",
		`select email, 'from audit' from leads -- rates`: "leads",
		`insert into leads default values`:               "leads,leads_id_seq",
		`table crm.leads; table "Odd ?name"; table job`:  `crm.leads,"Odd ?name",job`,
		`insert into plain default values`:               "plain,leads_id_seq",
		`table invoking`:                                 "invoking,rates",
		`table calling`:                                  "calling,rates",
		`select atomic_rate(), defined()`:                "audit,rates",
		`select crm.count_leads()`:                       "crm.leads,leads",
		`table orders`:                                   "orders",
		`insert into orders default values`:              "orders,crm.numbers,audit",
		`insert into parts values (1)`:                   "parts,audit",
		`delete from parent`:                             "parent,audit",
		`table guarded`:                                  "guarded,rates",
		`select nextval('crm.numbers')`:                  "crm.numbers",

		`do $$ begin execute 'insert into audit select count(*) from rates'; end $$`:                   "audit,rates",
		`do $$ begin execute format('table %I.%I', 'crm', 'leads'); exception when others then end $$`: "crm.leads",
	} {
		database, err := s.Database(t.Context(), s.DB, "", sql)
		require.NoError(t, err, sql)
		own, ok := database.(*connection.OwnDatabase)
		require.True(t, ok)
		_, err = own.Pool().Exec(t.Context(), sql) // with no second try
		require.NoError(t, err, sql)
		assert.ElementsMatch(t, strings.FieldsFunc(want, func(r rune) bool { return r == ',' }), takeGrants(t, s), sql)
	}
}

func TestATableWhoseNameIsComputedIsGrantedOnceItIsDenied(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		create schema north; create table north.log_1 (id serial); create table north.log_2 (id serial); create table north.log_3 ();
		create table leads (); create table north.leads as select 1 as n`)
	const computed = `do $$ begin for i in 1..2 loop execute format('insert into %I.log_%s default values', 'nor' || 'th', i); end loop; end $$`
	require.NoError(t, asUser(t, s, `select 1`))
	var all errgroup.Group
	for range 4 {
		all.Go(func() error { return asUser(t, s, computed) })
	}
	require.NoError(t, all.Wait())
	assert.Equal(t, 4, testbed.Value[int](t, s.DB, `select count(*) from north.log_1`))
	assert.ElementsMatch(t, []string{"north.log_1", "north.log_1_id_seq", "north.log_2", "north.log_2_id_seq"}, takeGrants(t, s))

	require.NoError(t, asUser(t, s, `select set_config('search_path', 'nor' || 'th, public', true); select n from leads`))
	for table, denied := range map[string]string{"sluice.token": "schema sluice", "job": "table job"} {
		require.ErrorContains(t, asUser(t, s, `do $$ begin execute 'delete from ' || '`+table+`'; end $$`), "permission denied for "+denied)
	}
}

func TestALockedTableHoldsUpOnlyTheWorkThatUsesIt(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `create table staging (id int); create table leads (id int); create table other (id int)`)
	reload, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, reload, `truncate staging`)

	waiting := make(chan error, 2)
	go func() { waiting <- asUser(t, s, `insert into staging values (1)`) }() //nolint:testifylint // it fails the test, and the receive below then times out
	go func() { _, err := s.OwnTables(t.Context(), "staging"); waiting <- err }()
	testbed.UntilSQL(t, s.DB, `
		select count(distinct wait_event) = 2 from pg_stat_activity
		where datname = current_database() and wait_event in ('relation', 'transactionid')`)

	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	_, err = s.Postgres(ctx, s.DB, "") // as doctor does
	require.NoError(t, err)
	_, err = s.OwnTables(ctx, "other")
	require.NoError(t, err)
	require.NoError(t, asUser(t, s, `do $$ begin insert into leads values (1); if false then delete from staging; end if; end $$`))

	require.NoError(t, reload.Commit())
	require.NoError(t, testbed.Receive(t, waiting))
	require.NoError(t, testbed.Receive(t, waiting))
	assert.Equal(t, 1, testbed.Value[int](t, s.DB, `select count(*) from staging`))
}
