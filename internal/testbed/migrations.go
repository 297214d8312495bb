package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Migrations returns the SQL of the migrations whose file names match a pattern, in their order.
func Migrations(t testing.TB, pattern string) string {
	t.Helper()
	root, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		require.NotEqual(t, root, filepath.Dir(root), "the test runs outside the module")
		root = filepath.Dir(root)
	}
	paths, err := filepath.Glob(filepath.Join(root, "migrations", pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "no migration matches %s", pattern)
	var all strings.Builder
	for _, path := range paths {
		script, err := os.ReadFile(path)
		require.NoError(t, err)
		all.Write(script)
	}
	return all.String()
}
