package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed/webtest"
)

func audienceWith(name, step string) string {
	return fmt.Sprintf(`{kind: Audience, name: %s, spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [%s]}}`, name, step)
}

func TestOnlyAdminsWriteWhatNamesAServerASecretATableOrSQL(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	root, op := s.As("admin"), s.As("operator")
	kinds := map[string]bool{}
	root.PostResources(`{kind: Connection, name: source, spec: {driver: mysql, url: "${secret:CRM}"}}`)
	for ref, document := range map[string]string{
		"plan/p":        `{kind: Plan, name: p, spec: {source: ` + t.TempDir() + `, as: example.com/a/b}}`,
		"connection/c":  `{kind: Connection, name: c, spec: {driver: postgres, url: "${secret:CRM}"}}`,
		"dataset/d":     `{kind: Dataset, name: d, spec: {table: job, key: id}}`,
		"destination/d": `{kind: Destination, name: d, spec: {action: sql, with: {sql: select 1}}}`,
		"script/s":      `{kind: Script, name: s, spec: {sql: select 1, schedule: {every: 1d}}}`,
		"channel/c":     `{kind: Channel, name: c, spec: {type: inbox}}`,
		"extractor/e":   `{kind: Extractor, name: e, spec: {url: "${secret:URL}", secret: "${secret:KEY}", entityCodes: [job]}}`,
		"pipeline/p":    `{kind: Pipeline, name: p, spec: {source: source, tables: [{from: leads}]}}`,
		"endpoint/e":    `{kind: Endpoint, name: e, spec: {path: /e, sql: select 1}}`,
		"app/a":         `{kind: App, name: a, spec: {auth: {type: none}}}`,
		"limit/l":       `{kind: Limit, name: l, spec: {calls: 1, per: 1s}}`,
	} {
		path := "/api/resources/" + ref
		op.Want(http.StatusForbidden, "POST /api/resources", "{kind: Tag, name: along}\n---\n"+document)
		op.Want(http.StatusForbidden, "POST /resources", url.Values{"document": {document}}.Encode())
		root.PostResources(document)
		kinds[op.Get(path).Text("kind")] = true
		op.Want(http.StatusForbidden, "DELETE "+path)
		op.Want(http.StatusForbidden, "POST /resources/"+ref+"/delete")
		op.Want(http.StatusForbidden, "POST "+path+"/restore?version=1")
		root.Want(http.StatusOK, "DELETE "+path)
		op.Want(http.StatusForbidden, "POST "+path+"/restore")
		op.Want(http.StatusForbidden, "POST /resources/"+ref+"/restore")
		root.Want(http.StatusOK, "POST "+path+"/restore")
	}

	for _, step := range []string{`{action: sql, with: {sql: select 1}}`, `{action: http, with: {url: "${secret:HOOK}"}}`} {
		refused := func(route string, body ...string) {
			assert.Contains(t, op.Want(http.StatusUnprocessableEntity, route, body...).Body, "needs the admin role", step)
		}
		refused("POST /api/resources", audienceWith("inline", step))
		root.PostResources(audienceWith("inline", step))
		root.Want(http.StatusOK, "DELETE /api/resources/audience/inline")
		refused("POST /api/resources/audience/inline/restore")
	}
	op.Want(http.StatusUnprocessableEntity, "POST /api/tasks", `{"type": "AUDIENCE_DELIVER"}`)
	op.Want(http.StatusUnprocessableEntity, "POST /api/resources", `{kind: Task, name: t, spec: {type: AUDIENCE_DELIVER}}`)
	op.Want(http.StatusUnprocessableEntity, "POST /api/resources", `{kind: Parameter, name: q, spec: {query: select 1}}`)
	assert.Empty(t, root.List("/api/audit?actor=operator", "action"))

	for ref, document := range map[string]string{
		"flow/f":      `{kind: Flow, name: f, spec: {groups: [{name: g, run: [script/s]}]}}`,
		"parameter/p": `{kind: Parameter, name: p, spec: {value: 1}}`,
		"calendar/c":  `{kind: Calendar, name: c}`,
		"tag/t":       `{kind: Tag, name: t}`,
		"task/t":      `{kind: Task, name: t, spec: {type: say, schedule: {cron: "0 9 * * *"}}}`,
		"audience/a":  audienceWith("a", `{destination: d}, {action: tag, with: {tag: t}}`),
	} {
		op.PostResources(document)
		kinds[op.Get("/api/resources/"+ref).Text("kind")] = true
		op.Want(http.StatusOK, "DELETE /api/resources/"+ref)
		op.Want(http.StatusOK, "POST /api/resources/"+ref+"/restore")
	}
	for _, kind := range kindsIn(op.Call("GET /api/resources?kind=x").Text("detail")) {
		assert.True(t, kinds[kind], "the kind %s needs a row in this test", kind)
	}
}

func kindsIn(refusal string) []string {
	_, kinds, _ := strings.Cut(refusal, "choose one of ")
	return strings.Split(kinds, ", ")
}

func TestARestoreIsRefusedWhereItsReferenceWouldDangle(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "server").As("admin")
	c.PostResources(`{kind: Destination, name: d, spec: {action: tag, with: {tag: t}}}`, audienceWith("a", `{destination: d}`))
	c.Want(http.StatusConflict, "DELETE /api/resources/destination/d")
	c.Want(http.StatusOK, "DELETE /api/resources/audience/a")
	c.Want(http.StatusOK, "DELETE /api/resources/destination/d")
	assert.Contains(t, c.Want(http.StatusUnprocessableEntity, "POST /api/resources/audience/a/restore").Text("detail"), "no Destination")
}
