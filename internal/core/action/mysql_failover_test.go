package action_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestSlowAStepLeavesAMySQLThatHasTurnedReadOnly(t *testing.T) {
	t.Parallel()
	oldURL, err := testbed.StartMariaDB()
	require.NoError(t, err)
	promoted := newCRM(t, `create table sent (n int); create user writer identified by 'made-up'; grant select, insert on *.* to writer`)
	login, err := url.Parse(promoted.secrets["SLUICE_SECRET_URL"])
	require.NoError(t, err)
	old, database := testbed.OpenMySQL(t, oldURL), login.Path[1:]
	_, err = old.ExecContext(t.Context(), `create database `+database+`; create table `+database+`.sent (n int);
		create user writer identified by 'made-up'; grant select, insert on *.* to writer`)
	require.NoError(t, err)

	address := testbed.NewRelay(t, oldURL+database)
	through, err := url.Parse(address.URL)
	require.NoError(t, err)
	through.User = url.UserPassword("writer", "made-up") // read_only does not hold for an administrator
	promoted.secrets["SLUICE_SECRET_URL"] = through.String()
	promoted.deliver(`insert into sent values (1)`, one())

	_, err = old.ExecContext(t.Context(), `set global read_only = on`)
	require.NoError(t, err)
	address.Redirect("tcp", login.Host)
	refused := one()
	require.NoError(t, promoted.caller(`insert into sent values (2)`).Call(t.Context(), refused))
	assert.Regexp(t, "^retry: .*read-only", verdict(refused.Deliveries[0].Err))
	promoted.deliver(`insert into sent values (2)`, one())
	assert.Equal(t, []string{"2"}, promoted.texts(`select n from sent`))
}
