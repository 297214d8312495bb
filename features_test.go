package sluice

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log/slog"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/program"
)

// declared returns the expressions of the constants and variables that a Go file declares at its top level, by name.
func declared(t *testing.T, name string) map[string]ast.Expr {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
	require.NoError(t, err)
	values := map[string]ast.Expr{}
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			if spec, ok := spec.(*ast.ValueSpec); ok {
				for i, value := range spec.Values {
					values[spec.Names[i].Name] = value
				}
			}
		}
	}
	return values
}

// The list in this package is not exported, so the tests that need the whole program each have a copy.
func TestEachListOfFeaturesIsThatOfTheBinary(t *testing.T) {
	t.Parallel()
	var want []string
	for _, construct := range features(Options{}) {
		if name := runtime.FuncForPC(reflect.ValueOf(construct).Pointer()).Name(); strings.Contains(name, "/internal/feature/") {
			want = append(want, path.Base(name))
		}
	}
	require.NotEmpty(t, want)
	for _, file := range []string{"internal/e2e/features_test.go", "internal/promise/features_test.go"} {
		list, ok := declared(t, file)["features"].(*ast.CompositeLit)
		require.True(t, ok, "%s has no list named features", file)
		var listed []string
		for _, constructor := range list.Elts {
			listed = append(listed, types.ExprString(constructor))
		}
		assert.Equal(t, want, listed, file)
	}
}

func TestTheBuiltInTaskTypesAreThoseThatHandlersNames(t *testing.T) {
	t.Parallel()
	var named []string
	for name, value := range declared(t, "handlers/handlers.go") {
		taskType, err := strconv.Unquote(types.ExprString(value))
		require.NoError(t, err, name)
		named = append(named, taskType)
	}
	p := program.New(settings.Settings{}, slog.New(slog.DiscardHandler), features(Options{})...)
	defer p.Close()
	e := p.Core.Engine
	assert.ElementsMatch(t, named, slices.DeleteFunc(e.Types(), func(taskType string) bool { return !e.Builtin(taskType) }))
}
