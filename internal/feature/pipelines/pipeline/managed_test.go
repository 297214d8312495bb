package pipeline_test

import (
	"testing"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAPipelineRunsBehindPgBouncer(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(`create table leads (id int primary key, waited interval); insert into leads values (1, '90 minutes')`)
	s.Site = s.With("SLUICE_DATABASE_URL=" + testbed.PgBouncer(t, s.DatabaseURL, testbed.Pooling{}))
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	s.source.Exec(`insert into leads values (2, '1 day')`)
	s.run(0)
	s.has(`select id, waited::text from p.leads`, "1|01:30:00", "2|1 day")

	s.Site = s.With("SLUICE_SECRET_CRM=" + testbed.PgBouncer(t, s.source.URL, testbed.Pooling{}))
	s.Apply(0, `{kind: Pipeline, name: copy, spec: {source: crm, mode: full, tables: [{from: leads}]}}`)
	s.Run(0, "run", "pipeline/copy")
	s.has(`select id from copy.leads`, "1", "2")
}

func TestAPipelineFollowsItsTargetAcrossAFailover(t *testing.T) {
	s := on(t, connection.Postgres)
	servers := testbed.NewReplicated(t)
	s.source.Exec(`create table leads (id int primary key); insert into leads values (1)`)
	s.Apply(0, `{kind: Connection, name: warehouse, spec: {driver: postgres, url: "`+servers.BothHostsURL("postgres")+`"}}`,
		`{kind: Pipeline, name: p, spec: {source: crm, target: warehouse, tables: [{from: leads}], schedule: {continuous: true}}}`)
	s.Start("up", "--listen", "127.0.0.1:0")
	testbed.UntilSQL(t, testbed.Open(t, servers.URL()), `select count(*) = 1 from p.leads`)

	servers.Failover(testbed.TurnsReadOnly)
	s.source.Exec(`insert into leads values (2)`)
	testbed.UntilSQL(t, testbed.Open(t, servers.URL()), `select count(*) = 2 from p.leads`)
}
