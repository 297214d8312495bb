package review_test

import (
	"testing"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/graphtest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestTablesConform(t *testing.T) {
	db := testbed.DB(t)
	graphtest.Run(t, graphtest.Subject{
		Target: graph.Tables{DB: db},
		Read: func(t *testing.T, tenant string) ([]graph.Node, []graph.Edge) {
			return testbed.Value[[]graph.Node](t, db, `select uid, code, name, properties from graph_node where tenant = ?`, tenant),
				testbed.Value[[]graph.Edge](t, db, `select uid, code, from_uid, to_uid, properties from graph_edge where tenant = ?`, tenant)
		},
	})
}
