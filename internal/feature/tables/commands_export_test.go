package tables_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestRowsAreExplainedMendedExportedAndRetracted(t *testing.T) {
	t.Parallel()
	s, dir := testbed.NewSite(t), t.TempDir()
	file := func(name, content string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	old := file("old.csv", "z,above,2025/3/1\nid,name,publish_datetime\na,cook,2025/3/1\n")
	assert.Contains(t, s.Run(0, "import", old, "--user", "al").Stderr, "warning: old.csv: row 1 is above the header")
	assert.Contains(t, s.Run(3, "import", file("new.CSV", "id,name,year\na,chef,\nb,driver,many\n"), "--user", "bo").Stderr, "sluice rejected list --run")
	assert.Regexp(t, `name +chef +#1 +the latest publish_datetime\n +cook +#2 +lost`, s.Run(0, "explain", "job", "a").Stdout)
	assert.Regexp(t, `3 +year +many +not a number`, s.Run(0, "rejected", "list").Stdout)
	s.Run(0, "import", file("mended.csv", strings.Replace(s.Run(0, "rejected", "export").Stdout, "many", "2", 1)), "--user", "al")

	assert.Contains(t, s.Run(1, "retract", "data://bo@").Stderr, "nothing was retracted")
	assert.Regexp(t, `job +1 +1 +0`, s.Run(0, "retract", "data://bo@", "--dry-run").Stdout)
	assert.Contains(t, s.Run(0, "export", "job").Stdout, "chef")
	assert.Equal(t, "succeeded", testbed.JSON[struct{ Status string }](t, s.Run(0, "retract", "data://bo@", "--yes", "--json")).Status)
	assert.Regexp(t, `\na,,,cook,.*\nb,,,driver,`, s.Run(0, "export", "job").Stdout)

	for _, wrong := range [][]string{{"export"}, {"export", "job", "--json"}, {"export", "job", "-o", "jobs.pdf"}, {"explain", "tag", "a"}} {
		s.Run(2, wrong...)
	}
	assert.Len(t, testbed.JSON[struct{ Files []string }](t, s.Run(0, "export", "-o", filepath.Join(dir, "repository"), "--json")).Files, 4)
}
