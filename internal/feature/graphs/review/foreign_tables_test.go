package review_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

func TestAnApplicationsGraphTablesAreLeftAlone(t *testing.T) {
	t.Parallel()
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	testbed.Exec(t, db, `create table graph_node as select 'default' as tenant, 0 as stamp; create table graph_edge as table graph_node`)
	require.NoError(t, migrations.Apply(t.Context(), db))
	target, g := graph.Tables{DB: db}, graph.Graph{Tenant: "default", Stamp: 1}
	require.ErrorIs(t, target.Write(t.Context(), graph.Batch{Graph: g}), migrations.ErrNotPlaced)
	require.ErrorIs(t, target.Sweep(t.Context(), g, 1), migrations.ErrNotPlaced)
	assert.Equal(t, 1, testbed.Value[int](t, db, `select count(*) from graph_node`))
}
