package audience_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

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

	kept := s.File("kept.xlsx", "as it was")
	s.Run(1, "export", "audience/none", "-o", kept)
	content, err := os.ReadFile(kept)
	require.NoError(t, err)
	assert.Equal(t, "as it was", string(content))
	c := webtest.Serve(t, s, "server").As("admin")
	assert.Contains(t, c.Want(http.StatusNotFound, "GET /api/export?subject=audience/none").Header.Get("Content-Type"), "problem+json")
}
