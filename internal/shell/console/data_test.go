package console_test

import (
	"testing"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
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
		insert into leads values (1, 'a'), (2, $$` + markup + `$$)`)
	s, b := newSite(t, "SLUICE_SECRET_CRM="+crm.URL), newBrowser(t, "409")
	testbed.Exec(t, s.DB, `create schema replica; create table replica.leads (id int primary key constraint small check (id < 2), name text)`)
	s.apply(served)
	b.open(s.signIn)
	b.open(s.url + "/pipelines/replica")
	b.press(`form[action="/runs"] button`)
	b.sees("main", "Partial")
	b.open(s.url + "/rejected")
	b.press(`a[href="/pipelines/replica/rejected"]`)
	b.sees("main", markup)
	testbed.Exec(t, s.DB, `alter table replica.leads drop constraint small`)
	b.press(`form[action$="/replay"] button`)
	b.sees("main", "Succeeded")

	crm.Exec(`alter table notes drop body`)
	s.Run(3, "run", "pipeline/replica")
	b.open(s.url + "/pipelines")
	b.sees("main", "tables stopped: 1")
	b.open(s.url + "/pipelines/replica")
	b.sees("main", "its column body has been dropped")

	b.open(s.url + "/endpoints")
	b.press(`a[href="/endpoints/leads"]`)
	b.enter(`input[name="param.id"]`, "2\r")
	b.sees("#answer", "<img src=x")
	b.sees("main", "/data/leads?id=2")

	b.press(`a[href^="/lineage?name="]`)
	b.until(`[...document.querySelectorAll("[data-node]")].map(n => n.dataset.node).sort().join() ===
		"connection/crm,crm:leads,endpoint/leads,pipeline/replica,replica.leads"`)
	b.sees("main", "selec '<img src=x>'")

	b.open(s.url + "/resources/pipeline/replica")
	b.until(`!void document.querySelector('form[action$="/delete"]').removeAttribute("data-confirm")`)
	b.press(`form[action$="/delete"] button`)
	b.sees(`[role="alert"]`, "endpoint/leads")
	b.press(`button[name="anyway"]`)
	b.sees("h1", "Recycle bin")
}
