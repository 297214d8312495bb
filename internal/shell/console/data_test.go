package console_test

import (
	"testing"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

const served = `
{kind: Connection, name: crm, spec: {driver: postgres, url: "${secret:CRM}"}}
---
{kind: Pipeline, name: replica, spec: {source: crm, tables: [{from: leads}, {from: notes}]}}
---
{kind: Script, name: broken, spec: {sql: "selec '<img src=x>'"}}
---
kind: Endpoint
name: leads
spec: {path: /leads, sql: "select name from replica.leads where id = :id", params: [{name: id, type: integer}]}
`

func TestSlowARowGoesFromItsSourceToAnEndpointInTheBrowser(t *testing.T) {
	t.Parallel()
	crm := pipelinetest.New(t, connection.Postgres)
	crm.Exec(`create table leads (id int primary key, name text); create table notes (id int primary key, body text);
		insert into leads values (1, 'a'), (2, $$` + webtest.Markup + `$$)`)
	s, b := webtest.NewSite(t, "up", "SLUICE_SECRET_CRM="+crm.URL), browsertest.New(t, "409")
	testbed.Exec(t, s.DB, `create schema replica; create table replica.leads (id int primary key constraint small check (id < 2), name text)`)
	s.Apply(0, served)
	b.Open(s.SignInLink())
	b.Open(s.URL + "/pipelines/replica")
	b.Press(`form[action="/runs"] button`)
	b.Sees("main", "Partial")
	b.Open(s.URL + "/rejected")
	b.Press(`a[href="/pipelines/replica/rejected"]`)
	b.Sees("main", webtest.Markup)
	testbed.Exec(t, s.DB, `alter table replica.leads drop constraint small`)
	b.Press(`form[action$="/replay"] button`)
	b.Sees("main", "Succeeded")

	crm.Exec(`alter table notes drop body`)
	s.Run(3, "run", "pipeline/replica")
	b.Open(s.URL + "/pipelines")
	b.Sees("main", "tables stopped: 1")
	b.Open(s.URL + "/pipelines/replica")
	b.Sees("main", "its column body has been dropped")

	b.Open(s.URL + "/endpoints")
	b.Press(`a[href="/endpoints/leads"]`)
	b.Enter(`input[name="param.id"]`, "2\r")
	b.Sees("#answer", "<img src=x")
	b.Sees("main", "/data/leads?id=2")

	b.Press(`a[href^="/lineage?name="]`)
	b.Until(`[...document.querySelectorAll("[data-node]")].map(n => n.dataset.node).sort().join() ===
		"connection/crm,crm:leads,endpoint/leads,pipeline/replica,replica.leads"`)
	b.Sees("main", "selec '<img src=x>'")

	b.Open(s.URL + "/resources/pipeline/replica")
	b.Until(`!void document.querySelector('form[action$="/delete"]').removeAttribute("data-confirm")`)
	b.Press(`form[action$="/delete"] button`)
	b.Sees(`[role="alert"]`, "endpoint/leads")
	b.Press(`button[name="anyway"]`)
	b.Sees("h1", "Recycle bin")
}
