package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestEveryConnectionToMySQLTrustsAPrivateCA(t *testing.T) {
	t.Parallel()
	ca := testbed.PrivateCA(t)
	server, err := testbed.StartMariaDB(append(testbed.BinlogArgs(), "--ssl-cert="+ca, "--ssl-key="+ca, "--require-secure-transport")...)
	require.NoError(t, err)
	pipelinetest.At(t, connection.MySQL, server).Exec(`create database crm`)
	s := newSite(t, pipelinetest.At(t, connection.MySQL, server+"crm?ca="+ca))
	s.source.Exec(`create table leads (id int primary key); insert into leads values (1)`)
	s.Apply(0, document(`tables: [{from: leads}]`),
		`{kind: Script, name: add, spec: {connection: crm, sql: "insert into leads values (2)"}}`,
		`{kind: Dataset, name: leads, spec: {connection: crm, table: leads, key: id}}`,
		`{kind: Audience, name: all, spec: {dataset: leads, rule: {field: id, operator: notNull}}}`)

	s.run(0)
	s.Run(0, "run", "script/add")
	s.run(0) // which reads the binlog
	s.has(`select id from p.leads`, "1", "2")
	s.Run(0, "run", "audience/all")

	for _, query := range []string{"?tls=true", "?ca=" + testbed.PrivateCA(t)} {
		assert.Regexp(t, `connection crm +cannot trust the server`, s.With("SLUICE_SECRET_CRM="+server+"crm"+query).Run(1, "doctor").Stdout)
	}
}
