package neo4j

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
)

// scripts/setup installs the linter here.
const linter = "../../../../.tools/cypher-lint-2.0.0-next.38/node_modules"

// lint returns the errors and warnings of each call.
func lint(t *testing.T, calls []call) (complaints [][]string) {
	t.Helper()
	modules, err := filepath.Abs(linter)
	require.NoError(t, err)
	require.DirExists(t, modules, "run: scripts/setup all")
	input, err := json.Marshal(calls)
	require.NoError(t, err)
	node := exec.CommandContext(t.Context(), "node", "testdata/lint.cjs")
	node.Env, node.Stdin, node.Stderr = append(os.Environ(), "NODE_PATH="+modules), bytes.NewReader(input), t.Output()
	output, err := node.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &complaints))
	require.Len(t, complaints, len(calls))
	return complaints
}

// everyCall has the target do all that it can, with codes that would not do unquoted.
func everyCall(t *testing.T) []call {
	batch := graph.Batch{Graph: north}
	for _, code := range []string{"company", "MATCH", "null", "is-a", "a--b", "职位", "u0060", "x²", "𠮷", strings.Repeat("é", 64)} {
		for _, gone := range []bool{false, true} {
			batch.Nodes = append(batch.Nodes, graph.Node{UID: "n", Code: code, Properties: none, Gone: gone})
			batch.Edges = append(batch.Edges, graph.Edge{UID: "e", Code: code, Properties: none, Gone: gone})
		}
	}
	db := &recorder{}
	require.NoError(t, target{db}.createConstraints(t.Context()))
	require.NoError(t, target{db}.Write(t.Context(), batch))
	require.NoError(t, target{db}.Sweep(t.Context(), north, 1))
	return slices.Concat(db.committed...)
}

func TestSlowEveryStatementPassesNeo4jsLinter(t *testing.T) {
	tenant := map[string]any{"tenant": "north"}
	good := append(everyCall(t), call{readNodes, tenant}, call{readEdges, tenant})
	rows := map[string]any{"tenant": "north", "rows": []any{}}
	broken := map[string]call{
		"syntax":              {strings.Replace(deleteNodes, "DETACH DELETE", "DETACH DELEET", 1), rows},
		"an unknown variable": {strings.Replace(deleteNodes, "DELETE n", "DELETE m", 1), rows},
		"a missing parameter": {deleteNodes, tenant},
		"an unquoted code":    {fmt.Sprintf(mergeNodes, "is-a"), rows},
	}
	calls, faults := slices.Clone(good), []string{}
	for fault, call := range broken {
		calls, faults = append(calls, call), append(faults, fault)
	}

	complaints := lint(t, calls)

	for i, call := range good {
		assert.Empty(t, complaints[i], call.Statement)
	}
	for i, fault := range faults {
		assert.NotEmpty(t, complaints[len(good)+i], "the linter has missed %s", fault)
	}
}

func TestNoStatementEscapesTheLinter(t *testing.T) {
	var sent strings.Builder
	for _, call := range everyCall(t) {
		sent.WriteString(call.Statement)
	}
	file, err := parser.ParseFile(token.NewFileSet(), "cypher.go", nil, 0)
	require.NoError(t, err)
	found := 0
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Value[0] == '`' {
			found++
			assert.Contains(t, sent.String(), strings.ReplaceAll(strings.Trim(literal.Value, "`"), "%s", "`is-a`"))
		}
	}
	assert.NotZero(t, found)
}
