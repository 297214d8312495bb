package neo4j

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/platform/fault"
)

var (
	north = graph.Graph{ID: "north/kg", Tenant: "north", Stamp: 7, Installation: "ours"}
	none  = json.RawMessage(`{}`)
)

type call struct {
	Statement  string         `json:"statement"`
	Parameters map[string]any `json:"parameters"`
}

// recorder stands where the driver does. A statement gets its counts in turn, and then 1.
type recorder struct {
	counts    map[string][]int64
	committed [][]call
}

func (r *recorder) transact(_ context.Context, work func(runner) error) error {
	var calls []call
	err := work(func(statement string, parameters map[string]any) (int64, error) {
		calls = append(calls, call{statement, parameters})
		if counts := r.counts[statement]; len(counts) > 0 {
			r.counts[statement] = counts[1:]
			return counts[0], nil
		}
		return 1, nil
	})
	if err == nil {
		r.committed = append(r.committed, calls)
	}
	return err
}

func (*recorder) Close(context.Context) error { return nil }

func (r *recorder) statements() (transactions [][]string) {
	for _, calls := range r.committed {
		var statements []string
		for _, call := range calls {
			statements = append(statements, call.Statement)
		}
		transactions = append(transactions, statements)
	}
	return transactions
}

func TestWrite(t *testing.T) {
	batch := graph.Batch{
		Graph: north,
		Nodes: []graph.Node{
			{UID: "a", Code: "job", Name: "`'", Properties: none}, {UID: "b", Gone: true}, {UID: "c", Code: "job", Properties: none},
		},
		Edges: []graph.Edge{{UID: "e", Code: "is-a", From: "a", To: "c", Properties: none}},
	}
	merge := fmt.Sprintf(mergeEdges, "`is-a`")

	db := &recorder{}
	require.NoError(t, target{db}.Write(t.Context(), batch))
	require.Equal(t, [][]string{{lockStamp, raiseStamp, fmt.Sprintf(mergeNodes, "`job`"), deleteNodes, merge}}, db.statements())
	rows := as[[]map[string]any](t, db.committed[0][2].Parameters["rows"])
	require.Len(t, rows, 2)
	assert.Equal(t, map[string]any{"uid": "a", "properties": map[string]any{
		"name": "`'", "sluice_tenant": "north", "sluice_graph": "north/kg", "sluice_uid": "a", "sluice_code": "job", "sluice_stamp": int64(7),
	}}, rows[0])

	for statement, want := range map[string]error{raiseStamp: graph.ErrOvertaken, merge: graph.ErrMissingEnd} {
		db := &recorder{counts: map[string][]int64{statement: {0}}}
		require.ErrorIs(t, target{db}.Write(t.Context(), batch), want)
		assert.Empty(t, db.committed)
	}
}

func TestAGraphOfAnotherInstallationIsNeitherWrittenNorSwept(t *testing.T) {
	db := &recorder{counts: map[string][]int64{lockStamp: {0, 0}}}
	for _, err := range []error{
		target{db}.Write(t.Context(), graph.Batch{Graph: north, Nodes: []graph.Node{{UID: "a", Gone: true}}}),
		target{db}.Sweep(t.Context(), north, 7),
	} {
		require.ErrorContains(t, err, "another installation of Sluice keeps its graph north/kg")
		assert.False(t, fault.Transient(err), "a retry would not help")
	}
	assert.Empty(t, db.committed)
}

func TestASweepIsConfinedToItsGraph(t *testing.T) {
	db := &recorder{}
	require.NoError(t, target{db}.Sweep(t.Context(), north, 7))
	require.Len(t, db.committed, 2)
	for _, calls := range db.committed {
		assert.Equal(t, map[string]any{"graph": "north/kg", "installation": "ours"}, calls[0].Parameters)
		assert.Contains(t, calls[1].Statement, "sluice_graph: $graph")
		assert.Equal(t, "north/kg", calls[1].Parameters["graph"])
	}
}

func TestOnlyACodeBecomesALabelOrAType(t *testing.T) {
	for _, code := range []string{"", "a`b", `a\u0060`, "a b", "a'", "a\n", "_Sluice"} {
		for _, batch := range []graph.Batch{
			{Nodes: []graph.Node{{Code: code, Properties: none}}},
			{Edges: []graph.Edge{{Code: code, Properties: none}}},
			{Edges: []graph.Edge{{Code: code, Gone: true}}},
		} {
			db := &recorder{}
			require.ErrorContains(t, target{db}.Write(t.Context(), batch), "is not a code", code)
			assert.Empty(t, db.committed)
		}
	}
}

func TestSweepGoesOnUntilABatchIsShort(t *testing.T) {
	db := &recorder{counts: map[string][]int64{sweepEdges: {sweepRows, 0}, sweepNodes: {sweepRows, sweepRows, 3}}}
	require.NoError(t, target{db}.Sweep(t.Context(), north, 7))
	edges, nodes := []string{lockStamp, sweepEdges}, []string{lockStamp, sweepNodes}
	assert.Equal(t, [][]string{edges, edges, nodes, nodes, nodes}, db.statements())
}
