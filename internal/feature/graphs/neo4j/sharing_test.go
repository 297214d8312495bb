package neo4j

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/models"
)

// These are what an earlier release wrote: two nodes and an edge for each of two graphs, none of which names its graph.
const unmarkedGraphs = `
	UNWIND ['a', 'b'] AS prefix
	CREATE (:_Sluice:job {sluice_tenant: $tenant, sluice_uid: prefix + '1', sluice_stamp: 1})
		-[:needs {sluice_tenant: $tenant, sluice_uid: prefix + 'e', sluice_stamp: 1}]->
		(:_Sluice:job {sluice_tenant: $tenant, sluice_uid: prefix + '2', sluice_stamp: 1})`

func TestNeo4jConformsWhenInstallationsShareADatabase(t *testing.T) {
	opened, err := Open(t.Context(), liveURL(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, opened.Close(context.Background())) })
	checkSharing(t, as[target](t, opened))
}

func checkSharing(t *testing.T, db target) {
	tenant := "test-" + models.NewID()
	query := func(statement string) (count int64) {
		require.NoError(t, db.transact(context.Background(), func(run runner) (err error) {
			count, err = run(statement, map[string]any{"tenant": tenant})
			return err
		}))
		return count
	}
	defer query(`MATCH (n) WHERE n.sluice_tenant = $tenant OR n.sluice_graph STARTS WITH $tenant DETACH DELETE n`)
	holds := func(nodes, edges int64, after string) {
		assert.Equal(t, []int64{nodes, edges}, []int64{
			query(`MATCH (n:_Sluice {sluice_tenant: $tenant}) RETURN count(n)`),
			query(`MATCH (:_Sluice {sluice_tenant: $tenant})-[r]->() RETURN count(r)`),
		}, after)
	}
	rebuild := func(g graph.Graph, prefix string) error {
		err := db.Write(t.Context(), graph.Batch{
			Graph: g,
			Nodes: []graph.Node{{UID: prefix + "1", Code: "job", Properties: none}, {UID: prefix + "2", Code: "job", Properties: none}},
			Edges: []graph.Edge{{UID: prefix + "e", Code: "needs", From: prefix + "1", To: prefix + "2", Properties: none}},
		})
		if err != nil {
			return err
		}
		return db.Sweep(t.Context(), g, g.Stamp)
	}
	first := graph.Graph{ID: tenant + "/a", Tenant: tenant, Installation: "first", Stamp: 20}
	second := graph.Graph{ID: tenant + "/b", Tenant: tenant, Installation: "second", Stamp: 10}
	namesake := graph.Graph{ID: first.ID, Tenant: tenant, Installation: "third", Stamp: 30}

	query(unmarkedGraphs)
	require.NoError(t, rebuild(first, "a"))
	holds(4, 2, "a rebuild among unmarked nodes")
	require.NoError(t, rebuild(second, "b"), "the stamps of two graphs are apart")
	require.NoError(t, rebuild(first, "a"))
	holds(4, 2, "a rebuild beside another graph")

	require.ErrorContains(t, rebuild(namesake, "c"), "another installation")
	require.ErrorContains(t, db.Sweep(t.Context(), namesake, namesake.Stamp), "another installation")
	holds(4, 2, "a refused rebuild")

	query(`MATCH (g:_SluiceStamp {sluice_graph: $tenant + '/a'}) DELETE g`)
	require.NoError(t, rebuild(namesake, "c"))
	holds(4, 2, "a takeover")
	assert.Zero(t, query(`MATCH (n:_Sluice {sluice_tenant: $tenant, sluice_uid: 'a1'}) RETURN count(n)`))
	require.ErrorContains(t, rebuild(first, "a"), "another installation")

	require.NoError(t, db.Sweep(t.Context(), second, second.Stamp+1))
	holds(2, 1, "the sweep of a whole graph")
}
