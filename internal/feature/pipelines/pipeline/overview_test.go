package pipeline_test

import (
	"testing"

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
