package neo4j

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	bolt "github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/graphtest"
)

const (
	readNodes = `MATCH (n:_Sluice {sluice_tenant: $tenant}) RETURN n`
	readEdges = `MATCH (a:_Sluice {sluice_tenant: $tenant})-[r]->(b) RETURN r, a.sluice_uid AS start, b.sluice_uid AS finish`
)

func liveURL(t *testing.T) string {
	url := os.Getenv("SLUICE_TEST_NEO4J_URL")
	if url == "" {
		t.Skip("set SLUICE_TEST_NEO4J_URL to run the suite on a Neo4j server")
	}
	return url
}

func TestNeo4jConforms(t *testing.T) {
	url := liveURL(t)
	opened, err := Open(t.Context(), url)
	require.NoError(t, err)
	reader, err := dial(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, opened.Close(context.Background()))
		assert.NoError(t, reader.Close(context.Background()))
	})

	graphtest.Run(t, graphtest.Subject{Target: opened, Read: func(t *testing.T, tenant string) (nodes []graph.Node, edges []graph.Edge) {
		query := func(statement string) []*bolt.Record {
			result, err := bolt.ExecuteQuery(t.Context(), reader.DriverWithContext, statement, map[string]any{"tenant": tenant},
				bolt.EagerResultTransformer, bolt.ExecuteQueryWithDatabase(reader.database))
			require.NoError(t, err)
			return result.Records
		}
		for _, record := range query(readNodes) {
			n := as[bolt.Node](t, record.Values[0])
			code := as[string](t, n.Props["sluice_code"])
			assert.ElementsMatch(t, []string{"_Sluice", code}, n.Labels)
			nodes = append(nodes, graph.Node{
				UID: as[string](t, n.Props["sluice_uid"]), Code: code, Name: as[string](t, n.Props["name"]), Properties: usersOf(t, n.Props),
			})
		}
		for _, record := range query(readEdges) {
			r := as[bolt.Relationship](t, record.Values[0])
			edges = append(edges, graph.Edge{
				UID: as[string](t, r.Props["sluice_uid"]), Code: r.Type,
				From: as[string](t, record.Values[1]), To: as[string](t, record.Values[2]), Properties: usersOf(t, r.Props),
			})
		}
		return nodes, edges
	}})
}

func as[T any](t *testing.T, value any) T {
	t.Helper()
	typed, ok := value.(T)
	require.True(t, ok, "%#v is no %T", value, typed)
	return typed
}

// usersOf returns the user's properties under the user's keys.
func usersOf(t *testing.T, stored map[string]any) json.RawMessage {
	given := map[string]any{}
	for key, value := range stored {
		if key, moved := strings.CutPrefix(key, movedPrefix); moved || key != nameKey && !strings.HasPrefix(key, systemPrefix) {
			given[key] = value
		}
	}
	encoded, err := json.Marshal(given)
	require.NoError(t, err)
	return encoded
}
