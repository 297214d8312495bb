package connection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestNoViewShowsUsersAnotherTenantsGraph(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		insert into sluice.kg_graph (id, tenant, target) values ('default', 'default', ''), ('north/neo', 'north', 'neo');
		create view nodes as table graph_node; create view nested as table nodes; create view jobs as table job`)
	require.NoError(t, asUser(t, s, `table nodes; table nested`), "the tables hold only the default tenant's rows")

	testbed.Exec(t, s.DB, `
		insert into sluice.kg_graph (id, tenant, target) values ('north', 'north', '');
		insert into graph_node (tenant, uid, code, name, properties, stamp)
		select tenant, gen_random_uuid(), 'company', tenant, '{}', 1 from sluice.kg_graph where target = ''`)
	_, err := s.Postgres(t.Context(), s.DB, "")
	require.ErrorContains(t, err, "can reach Sluice's own tables (nested, nodes)")
	require.ErrorContains(t, err, "security_invoker")

	testbed.Exec(t, s.DB, `
		alter view nodes set (security_invoker = on); alter view nested set (security_invoker);
		create view edges as table graph_edge; create materialized view copied as table nodes`)
	own, err := s.OwnTables(t.Context(), "nested")
	require.NoError(t, err)
	var tenants []string
	require.NoError(t, own.Pool().QueryRow(t.Context(), `select array_agg(tenant) from nested`).Scan(&tenants))
	assert.Equal(t, []string{"default"}, tenants)
	for _, view := range []string{"edges", "copied"} {
		require.ErrorContains(t, asUser(t, s, "table "+view), "permission denied", view)
	}

	require.NoError(t, own.OpenWorkspace(t.Context()))
	require.NoError(t, asUser(t, s, `create view workspace.its_own as table graph_node; create view workspace.above as table workspace.its_own`))
	require.NoError(t, asUser(t, s, `table workspace.above; table jobs`))
}
