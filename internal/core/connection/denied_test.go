package connection_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAStatementThatCommitsIsNotRunAgainAfterAGrant(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		create table sent (); create table log_1 (); create table log_2 (); create table log_3 ();
		create procedure note(n int) language plpgsql as $$ begin execute format('insert into %I default values', 'log_' || n); end $$;
		create procedure send() language plpgsql as $$ begin insert into sent default values; commit; end $$;
		create procedure send_and_note() language plpgsql as $$ begin call send(); call note(1); end $$`)
	run := func(sql string) error {
		database, err := s.Database(t.Context(), s.DB, "", sql)
		require.NoError(t, err)
		own, ok := database.(*connection.OwnDatabase)
		require.True(t, ok)
		return connection.GrantingStatement(t.Context(), own, sql, func() error {
			_, err := own.Pool().Exec(t.Context(), sql)
			return err
		})
	}
	for _, sql := range []string{`call send_and_note()`, `do $$ begin insert into sent default values; commit; call note(2); end $$`} {
		testbed.Exec(t, s.DB, `delete from sent`)
		err := run(sql)
		require.ErrorContains(t, err, "permission denied for table log_")
		assert.Equal(t, connection.Rights, connection.CauseOf(err))
		assert.Equal(t, 1, testbed.Value[int](t, s.DB, `select count(*) from sent`))
		require.NoError(t, run(sql), "the table has been granted")
	}
	require.NoError(t, run(`call note(3)`), "one that does not commit is run again")
}

func TestADenialOpensNothingThatTheRoleMayNotHave(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		create view tokens as table sluice.token; create schema admin;
		create function admin.count_tokens() returns bigint language sql security definer as 'select count(*) from sluice.token'`)
	for object, sql := range map[string]string{"schema sluice": `table sluice.token`, "view tokens": `table tokens`, "schema admin": `select admin.count_tokens()`} {
		denied := "permission denied for " + object
		require.ErrorContains(t, asUser(t, s, `do $$ begin raise '`+denied+`' using errcode = '42501'; end $$`), denied)
		require.ErrorContains(t, asUser(t, s, sql), denied)
	}
}

func TestADenialRepeatsOnlyItsStatementAndOnlySoOften(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		create sequence invoices; create sequence tries; create schema north;
		do $$ begin for i in 1..24 loop execute format('create table north.log_%s ()', i); end loop; end $$`)
	script := func(tables string) string {
		return `set transaction isolation level repeatable read; select nextval('invoices');
			do $$ begin perform nextval('tries');
				for i in ` + tables + ` loop execute format('insert into %I.log_%s default values', 'nor' || 'th', i); end loop; end $$;
			select currval('invoices'), count(*) from job`
	}
	assert.Equal(t, []string{"1", "0"}, runScript(t, s, script("1..2"), "commit", nil))
	assert.Equal(t, 1, testbed.Value[int](t, s.DB, `select count(*) from north.log_1`))

	testbed.Exec(t, s.DB, `alter sequence tries restart`)
	assert.Contains(t, runScript(t, s, script("3..24"), "commit", nil)[0], "more than 20 tables")
	assert.Equal(t, 21, testbed.Value[int](t, s.DB, `select last_value from tries`))
	assert.Equal(t, []string{"3", "0"}, runScript(t, s, script("3..24"), "commit", nil), "the next run goes on from there")
}

func TestAGrantDoesNotWaitForTheTransactionThatNeedsIt(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `create table log (n int) partition by list (n); create table log_1 partition of log default`)
	const sql = `truncate log; do $$ begin execute format('insert into %I values (1)', 'log_' || 1); end $$`
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	database, err := s.Database(ctx, s.DB, "", sql)
	require.NoError(t, err)
	require.NoError(t, connection.Granting(ctx, database, func() error {
		_, session, statements := begin(t, s, sql, nil)
		defer session.End(ctx)
		for _, each := range append(statements, statement.Statement{SQL: "commit"}) {
			run := func() error { _, err := session.Run(ctx, each, nil, nil); return err }
			if err := connection.GrantingInTransaction(ctx, database, session, each, run); err != nil {
				return err
			}
		}
		return nil
	}))
	assert.Equal(t, 1, testbed.Value[int](t, s.DB, `select count(*) from log_1`))
}
