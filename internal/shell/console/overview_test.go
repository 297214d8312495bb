package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestTheOverviewFollowsAContinuousPipeline(t *testing.T) {
	t.Parallel()
	crm := pipelinetest.New(t, connection.Postgres)
	s := webtest.NewSite(t, "up", "SLUICE_SECRET_CRM="+crm.URL)
	token := s.Token("viewer")
	s.Apply(0, `{kind: Connection, name: crm, spec: {driver: postgres, url: "${secret:CRM}"}}`,
		`{kind: Pipeline, name: replica, spec: {source: crm, tables: [{from: leads}], schedule: {continuous: true}, policy: {retry: {max: 0}}}}`)
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.run where status = 'failed')`)
	s.UntilTheOverviewSays(token, "Failed")

	crm.Exec(`create table leads (id int primary key, name text); insert into leads values (1, 'a')`)
	s.Run(0, "run", "pipeline/replica", "--detach")
	s.UntilTheOverviewSays(token, "")

	testbed.Exec(t, s.DB, `alter table replica.leads add constraint small check (id < 2)`)
	crm.Exec(`insert into leads values (2, 'b')`)
	s.UntilTheOverviewSays(token, "rejected rows to replay: 1")
	crm.Exec(`delete from leads where id = 2`)
	s.UntilTheOverviewSays(token, "")

	crm.Exec(`alter table leads drop name; insert into leads values (0)`)
	s.UntilTheOverviewSays(token, "tables stopped: 1")
}

func TestTheOverviewShowsAnUnreadableFileThatLaterSyncsPassOver(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token, repository := s.Token("viewer"), repository(s)
	require.NoError(t, os.WriteFile(filepath.Join(repository, "2025", "03-01", "job.zip"), []byte("no zip"), 0o600))
	s.Run(3, "sync", repository, "--as", "example.com/ada/data")
	s.Run(0, "sync", repository, "--as", "example.com/ada/data")
	assert.Contains(t, s.Troubles(token), "job.zip")

	s.Run(0, "retract", testbed.Value[string](t, s.DB, `select uri from sluice.archive where state = 'unreadable'`), "--yes")
	s.UntilTheOverviewSays(token, "")
}

func TestARunThatMovedNobodyIsNotListedAsIfItHad(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	named := func(name string) {
		s.Apply(0, `{kind: Audience, name: a, spec: {dataset: jobs, rule: {field: name, operator: "=", value: `+name+`}, hold: {maxLeft: 1}}}`)
	}
	s.Run(0, "import", s.File("jobs.csv", "job_id,name\n1,Cook\n2,Cook\n3,Baker\n"))
	named("Cook")
	s.Run(0, "run", "audience/a", "--dry-run")
	lists := []string{"/audiences", "/audiences/a", "/runs?resource=audience/a"}
	for _, page := range lists {
		shown := s.Rendered(token, page)
		assert.NotContains(t, shown, "+2", page)
		assert.Contains(t, shown, "2 would enter, and 0 would leave.", page)
	}

	s.Run(0, "run", "audience/a")
	s.Run(0, "run", "audience/a", "--dry-run")
	assert.Contains(t, s.Rendered(token, "/audiences"), "2 members, +2 −0", "a dry run does not hide the last real one")

	named("Baker")
	s.Run(3, "run", "audience/a")
	assert.Contains(t, s.Rendered(token, "/audiences/a"), "The last run was held.")
	s.Run(0, "reject", testbed.Value[string](t, s.DB, `select id from sluice.run where held`))
	for _, page := range lists {
		shown := s.Rendered(token, page)
		assert.NotContains(t, shown, "+1 −2", page)
		assert.NotContains(t, shown, "The last run was held.", page)
		assert.Contains(t, shown, ">Rejected</span>", page)
	}
}
