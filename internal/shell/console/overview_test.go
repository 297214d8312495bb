package console_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

var troubleList = regexp.MustCompile(`(?s)<ul class="troubles">.*?</ul>`)

// untilTheOverviewSays waits for a text among its troubles or, given "", for it to say that all is well.
func (s *site) untilTheOverviewSays(token, trouble string) {
	s.t.Helper()
	testbed.Until(s.t, "the overview says: "+trouble, func() bool {
		page := s.rendered(token, "/")
		return strings.Contains(troubleList.FindString(page), trouble) && strings.Contains(page, "All is well") == (trouble == "")
	})
}

func TestTheOverviewFollowsAContinuousPipeline(t *testing.T) {
	t.Parallel()
	crm := pipelinetest.New(t, connection.Postgres)
	s := newSite(t, "SLUICE_SECRET_CRM="+crm.URL)
	token := s.token("viewer")
	s.Apply(0, `{kind: Connection, name: crm, spec: {driver: postgres, url: "${secret:CRM}"}}`,
		`{kind: Pipeline, name: replica, spec: {source: crm, tables: [{from: leads}], schedule: {continuous: true}, policy: {retry: {max: 0}}}}`)
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.run where status = 'failed')`)
	s.untilTheOverviewSays(token, "Failed")

	crm.Exec(`create table leads (id int primary key, name text); insert into leads values (1, 'a')`)
	s.Run(0, "run", "pipeline/replica", "--detach")
	s.untilTheOverviewSays(token, "")

	testbed.Exec(t, s.DB, `alter table replica.leads add constraint small check (id < 2)`)
	crm.Exec(`insert into leads values (2, 'b')`)
	s.untilTheOverviewSays(token, "rejected rows to replay: 1")
	crm.Exec(`delete from leads where id = 2`)
	s.untilTheOverviewSays(token, "")

	crm.Exec(`alter table leads drop name; insert into leads values (0)`)
	s.untilTheOverviewSays(token, "tables stopped: 1")
}

func TestTheOverviewShowsAnUnreadableFileThatLaterSyncsPassOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	token, repository := s.token("viewer"), s.repository()
	require.NoError(t, os.WriteFile(filepath.Join(repository, "2025", "03-01", "job.zip"), []byte("no zip"), 0o600))
	s.Run(3, "sync", repository, "--as", "example.com/ada/data")
	s.Run(0, "sync", repository, "--as", "example.com/ada/data")
	assert.Contains(t, troubleList.FindString(s.rendered(token, "/")), "job.zip")

	s.Run(0, "retract", testbed.Value[string](t, s.DB, `select uri from sluice.archive where state = 'unreadable'`), "--yes")
	s.untilTheOverviewSays(token, "")
}

func TestARunThatMovedNobodyIsNotListedAsIfItHad(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	token := s.token("operator")
	named := func(name string) {
		s.apply(`{kind: Audience, name: a, spec: {dataset: jobs, rule: {field: name, operator: "=", value: ` + name + `}, hold: {maxLeft: 1}}}`)
	}
	s.Run(0, "import", s.File("jobs.csv", "job_id,name\n1,Cook\n2,Cook\n3,Baker\n"))
	named("Cook")
	s.Run(0, "run", "audience/a", "--dry-run")
	lists := []string{"/audiences", "/audiences/a", "/runs?resource=audience/a"}
	for _, page := range lists {
		shown := s.rendered(token, page)
		assert.NotContains(t, shown, "+2", page)
		assert.Contains(t, shown, "2 would enter, and 0 would leave.", page)
	}

	s.Run(0, "run", "audience/a")
	s.Run(0, "run", "audience/a", "--dry-run")
	assert.Contains(t, s.rendered(token, "/audiences"), "2 members, +2 −0", "a dry run does not hide the last real one")

	named("Baker")
	s.Run(3, "run", "audience/a")
	assert.Contains(t, s.rendered(token, "/audiences/a"), "The last run was held.")
	s.Run(0, "reject", testbed.Value[string](t, s.DB, `select id from sluice.run where held`))
	for _, page := range lists {
		shown := s.rendered(token, page)
		assert.NotContains(t, shown, "+1 −2", page)
		assert.NotContains(t, shown, "The last run was held.", page)
		assert.Contains(t, shown, ">Rejected</span>", page)
	}
}
