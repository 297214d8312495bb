package cli_test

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
	kept := file("kept.xlsx", "as it was")
	s.Run(1, "export", "audience/none", "-o", kept)
	content, err := os.ReadFile(kept)
	require.NoError(t, err)
	assert.Equal(t, "as it was", string(content))
	assert.Len(t, testbed.JSON[struct{ Files []string }](t, s.Run(0, "export", "-o", filepath.Join(dir, "repository"), "--json")).Files, 4)
}

func TestAnAudiencesMembersAreExported(t *testing.T) {
	t.Parallel()
	s, dir := testbed.NewSite(t), t.TempDir()
	testbed.Exec(t, s.DB, `
		create table leads (phone int8, name text, score numeric, hot bool);
		insert into leads values (12345678901234567, '=HYPERLINK("x")', -1.5, true), (2, 'gone', null, true), (3, 'cold', 0, false)`)
	for name, content := range map[string]string{
		"jobs.csv": "id,name\na,cook\nb,driver\n",
		"all.yaml": `[{kind: Dataset, name: leads, spec: {table: leads, key: phone}},
			{kind: Audience, name: hot, spec: {dataset: leads, rule: {field: hot, operator: "=", value: true}}},
			{kind: Audience, name: cooks, spec: {dataset: jobs, rule: {field: name, operator: "=", value: cook}}}]`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	s.Run(0, "import", filepath.Join(dir, "jobs.csv"))
	s.Run(0, "apply", "-f", filepath.Join(dir, "all.yaml"))
	assert.Contains(t, s.Run(1, "export", "audience/hot").Stderr, "has no members until a run")
	s.Run(0, "run", "audience/hot")
	s.Run(0, "run", "audience/cooks")
	testbed.Exec(t, s.DB, `delete from leads where phone = 2`)

	assert.Equal(t, "\ufeffphone,name,score,hot\r\n12345678901234567,\"'=HYPERLINK(\"\"x\"\")\",-1.5,true\r\n2,,,\r\n", s.Run(0, "export", "audience/HOT").Stdout)
	assert.Regexp(t, `^.*\na,,,cook,.*\n$`, s.Run(0, "export", "audience/cooks").Stdout)
	assert.Contains(t, s.Run(2, "export", "audience/hot", "-o", filepath.Join(dir, "hot.zip")).Stderr, "an archive holds jobs")
}
