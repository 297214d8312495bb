package pipeline_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestATableOfTheUsersIsEmptiedOnlyWhenTheSpecSaysSo(t *testing.T) {
	s := on(t, connection.Postgres)
	const refusal = "the pipeline did not make p.leads"
	s.source.Exec(leads)
	s.exec(`create schema p; create table p.leads (id int primary key, name text); insert into p.leads values (9, 'mine')`)
	for _, spec := range []string{`mode: full, tables: [{from: leads}]`, `tables: [{query: "table leads", to: leads}]`} {
		s.define(spec)
		s.says(1, refusal, "`write: replace`")
	}
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	assert.Contains(t, s.Run(1, "pipeline", "resync", "p").Stdout, refusal)
	s.source.Exec(`truncate leads; insert into leads values (4, 'd')`)
	s.says(3, "leads has stopped: it has been truncated, and "+refusal)
	s.has(`select id from p.leads`, "1", "2", "3", "9")

	s.define(`tables: [{from: leads, write: replace}]`)
	s.Run(0, "pipeline", "resync", "p")
	s.has(`table p.leads`, "4|d")

	s.exec(`create table notes (id int references p.leads on delete cascade); insert into notes values (4)`)
	s.define(`mode: full, tables: [{from: leads, write: replace}]`)
	s.says(1, "emptying p.leads would change the rows of public.notes")
	s.has(`table notes`, "4")
}

func TestAPipelineNeverWritesToItsSource(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads + `create view seen as table leads;`)
	s.execOn("parted", partedTable)
	s.Apply(0, `{kind: Connection, name: again, spec: {driver: postgres, url: "`+strings.Replace(s.source.URL, "127.0.0.1", "localhost", 1)+`"}}`)
	for _, spec := range []string{
		`tables: [{from: leads}]`, `tables: [{from: public.leads, to: seen, write: replace}]`, `tables: [{from: parted_low, to: parted, write: replace}]`,
		`mode: full, tables: [{from: seen, to: leads, write: replace}]`, `tables: [{query: "select * from seen where id = 1", to: leads, write: replace}]`,
	} {
		s.define(`target: again, schema: public, ` + spec)
		assert.Contains(t, s.Run(1, "pipeline", "resync", "p").Stdout, "a pipeline never writes to its source", spec)
	}
	assert.Equal(t, []string{"3|3"}, pipelinetest.Rows(t, s.source.DB, `select count(*), (select count(*) from parted) from leads`))
	s.untouched()

	s.define(`target: again, schema: public, tables: [{from: leads, to: second}]`)
	s.run(0)
	s.Run(0, "pipeline", "resync", "p")
	assert.Len(t, pipelinetest.Rows(t, s.source.DB, `table second`), 3)
}

func TestRowSecurityHidesNoRowWithoutAWord(t *testing.T) {
	s := on(t, connection.Postgres)
	user := "u" + models.NewID()
	s.source.Exec(leads + `create role ` + user + ` login; grant select on leads to ` + user + `; create view seen as table leads; alter view seen owner to ` + user)
	s.Site = s.With("SLUICE_SECRET_CRM=" + strings.Replace(s.source.URL, "sluice@", user+"@", 1))
	s.define(`mode: full, tables: [{from: leads}]`)
	s.run(0)
	s.source.Exec(`alter table leads enable row level security`)
	for _, table := range []string{`{from: leads}`, `{from: seen, to: leads}`, `{query: "table leads", to: leads}`} {
		s.define(`mode: full, tables: [` + table + `]`)
		s.says(1, "row security would hide rows", "BYPASSRLS")
		s.has(`select count(*) from p.leads`, "3")
	}
	s.source.Exec(`alter role ` + user + ` bypassrls; delete from leads where id = 1`)
	s.run(0)
	s.has(`select count(*) from p.leads`, "2")
}

func TestRowSecurityInTheTargetLosesNoDelete(t *testing.T) {
	s := on(t, connection.Postgres)
	user, warehouse := "u"+models.NewID(), pipelinetest.At(t, connection.Postgres, testbed.LogicalURL(t))
	warehouse.Exec(`create role ` + user + ` login; create schema p authorization ` + user)
	s.source.Exec(leads)
	s.Apply(0, `{kind: Connection, name: warehouse, spec: {driver: postgres, url: "`+strings.Replace(warehouse.URL, "sluice@", user+"@", 1)+`"}}`)
	s.define(`target: warehouse, tables: [{from: leads}]`)
	s.run(0)
	warehouse.Exec(`alter table p.leads enable row level security, force row level security`)
	s.source.Exec(`delete from leads where id = 1`)
	s.says(1, "the target: row security would hide rows")
	warehouse.Exec(`alter table p.leads no force row level security`)
	s.run(0)
	assert.Equal(t, []string{"2", "3"}, pipelinetest.Rows(t, warehouse.DB, `select id from p.leads`))
}
