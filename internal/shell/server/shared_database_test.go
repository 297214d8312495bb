package server_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestOnlyTheFeaturesWhoseNamesAreTakenAreRefused(t *testing.T) {
	t.Parallel()
	taken := []string{"job", "tag", "company_source", "member_tag", "graph_node"}
	site := besideTables(t, append(taken, "task")...)
	// Any statement on one of these tables would wait for this lock.
	application, err := testbed.Open(t, site.DatabaseURL).BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, application, `set local idle_in_transaction_session_timeout = 0; lock table `+strings.Join(taken, ", "))

	s := webtest.Serve(t, site, "up")
	c := s.As("admin")
	for _, path := range []string{"/", "/api/overview", "/metrics", "/files", "/audiences", "/api/tags", "/api/tags/any/members", "/api/lineage"} {
		c.Get(path)
	}
	for _, path := range []string{"/jobs", "/api/jobs", "/api/companies/1", "/api/datasets/jobs/members/1/tags"} {
		assert.Contains(t, c.Want(http.StatusConflict, "GET "+path).Body, "is taken by the table public.", path)
	}
	archives := filepath.Join(t.TempDir(), "archives")
	s.Run(0, "sample", archives, "--days", "1", "--jobs", "20")
	for _, command := range [][]string{
		{"sync", archives}, {"explain", "job", "1"}, {"retract", "data://a", "--yes"}, {"export", "job", "-o", filepath.Join(t.TempDir(), "jobs.csv")},
	} {
		assert.Contains(t, s.Run(1, command...).Stderr, "is taken by the table public.", command)
	}
	assert.Regexp(t, `warning +record tables +syncs and imports are refused`, s.Run(3, "doctor").Stdout)

	const audience = `{kind: Audience, name: NAME, spec: {dataset: tasks, rule: {field: id, operator: ">", value: 0}, onEnter: [STEP]}}`
	c.PostResources(`{kind: Dataset, name: tasks, spec: {table: task, key: id}}`,
		strings.NewReplacer("NAME", "plain", "STEP", "").Replace(audience),
		strings.NewReplacer("NAME", "tagger", "STEP", "{action: tag, with: {tag: seen}}").Replace(audience),
		`{kind: Audience, name: tagged, spec: {dataset: tasks, rule: {field: tags, operator: notNull}}}`)
	s.Run(0, "run", "audience/plain")
	for _, name := range []string{"audience/tagger", "audience/tagged"} {
		result := s.Start("run", name).Wait()
		assert.Contains(t, result.Stdout+result.Stderr, "the name member_tag is taken", name)
	}
	s.Run(0, "delete", "audience/plain")
	assert.Equal(t, []string{"task"}, testbed.Value[[]string](t, site.DB, `
		select relname from pg_class where relnamespace = 'public'::regnamespace and relacl is not null`), "the tables that were granted")

	for _, name := range taken {
		testbed.Exec(t, application, `alter table ? rename to ?`, bun.Ident(name), bun.Ident("app_"+name))
	}
	require.NoError(t, application.Commit())
	c.Get("/api/jobs")
	assert.Contains(t, s.Start("sync", archives).Wait().Stdout, "inserted")
	assert.Positive(t, testbed.Value[int](t, site.DB, `select count(*) from job`))
	s.Run(0, "run", "audience/tagged")
}

func TestDoctorChecksTheGrants(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	testbed.Exec(t, site.DB, `create role doctors_reader`)
	for _, step := range []struct {
		grant, finding string
		status         int // 3 at best, since the tests turn fsync off
	}{
		{`select on sluice.run`, `ok +grants .*: doctors_reader`, 3},
		{`delete on job`, `warning +grants .*revoke delete on table public.job from doctors_reader`, 3},
		{`insert on sluice.token`, `failed +grants .*revoke all on all tables in schema sluice from doctors_reader`, 1},
	} {
		testbed.Exec(t, site.DB, `grant `+step.grant+` to doctors_reader`)
		assert.Regexp(t, step.finding, site.Run(step.status, "doctor").Stdout)
	}
}
