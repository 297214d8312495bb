package connection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestSlowTheUsersRoleWorksBehindPgBouncer(t *testing.T) {
	t.Parallel()
	url := testbed.PgBouncer(t, testbed.DatabaseURL(t), testbed.Pooling{})
	s := newService(t, url)
	// The role needs a search path of its own to find this table.
	testbed.Exec(t, s.DB, `do $$ begin execute format('create schema %1$I; create table %1$I.leads (id int)', current_user); end $$`)
	require.NoError(t, asUser(t, s, `insert into leads values (1)`))
	require.Error(t, asUser(t, s, `table sluice.task`))

	own, err := s.OwnTables(t.Context())
	require.NoError(t, err)
	testbed.Exec(t, s.DB, `alter role `+own.Pool().Config().ConnConfig.User+` password 'out of date'`)
	require.NoError(t, asUser(t, newService(t, url), `insert into leads values (2)`), "after Sluice's own password has changed")
}

func TestSlowAPgBouncerThatCannotLogTheUsersRoleInIsNamed(t *testing.T) {
	t.Parallel()
	for remedy, pooling := range map[string]testbed.Pooling{
		"look users up with auth_query": {AuthFileOnly: true},
		"remove user= from":             {Entry: "user=sluice"},
	} {
		s := newService(t, testbed.PgBouncer(t, testbed.DatabaseURL(t), pooling))
		_, err := s.OwnTables(t.Context())
		require.ErrorContains(t, err, remedy)
		assert.Equal(t, fault.Forbidden, fault.KindOf(err))
	}
}
