package e2e_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestErrorsAreProblemDetails(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("operator")
	check := func(a webtest.Answer, says string) {
		t.Helper()
		assert.Equal(t, "application/problem+json", a.Header.Get("Content-Type"))
		assert.Equal(t, strconv.Itoa(a.Status), a.Text("status"))
		assert.Equal(t, http.StatusText(a.Status), a.Text("title"))
		assert.Contains(t, a.Text("detail")+a.Text("errors"), says)
	}
	for _, row := range []struct {
		route, body string
		status      int
		says        string
	}{
		{"GET /api/nothing", "", 404, "/api/openapi.json"},
		{"PUT /api/runs", "", 405, "/api/openapi.json"},
		{"GET /api/audit", "", 403, "admin"},
		{"GET /api/runs/x", "", 404, "no run x"},
		{"GET /api/runs?stauts=failed", "", 422, "stauts"},
		{"GET /api/runs?status=broken", "", 422, "query.status"},
		{"GET /api/runs?limit=0", "", 422, "query.limit"},
		{"GET /api/runs?limit=1001", "", 422, "query.limit"},
		{"GET /api/runs?resource=100%", "", 400, "escape"},
		{"POST /api/queues/pause?name=say;", "", 400, "semicolon"},
		{"POST /api/kg/tasks/x/revoke", `{"dry_run": true}`, 422, "in the query"},
		{"POST /api/queues/pause", `{"name": "say"}`, 422, "in the query"},
		{"POST /api/runs/x/cancel", `{ }`, 404, "no run x"},
		{"GET /api/deliveries?audience=plan/a", "", 400, "another kind"},
		{"POST /api/tasks", `{`, 400, "JSON"},
		{"POST /api/tasks", `{"type": "say", "dealy": "1m"}`, 422, "dealy"},
		{"POST /api/tasks", `{"type": "say", "delay": "soon"}`, 422, "length of time"},
		{"POST /api/resources", "kind: Tag\nname: t\nspec: {colour: red}", 422, `"location":"line 3: spec.colour"`},
		{"POST /api/files", "not a workbook", 422, "upload"},
	} {
		check(c.Want(row.status, row.route, row.body), row.says)
	}
	stranger := s.Anybody().Want(http.StatusUnauthorized, "GET /api/runs")
	check(stranger, "sluice token create")
	assert.Equal(t, "Bearer", stranger.Header.Get("WWW-Authenticate"))

	for _, list := range []string{"tasks", "runs", "jobs", "companies", "deliveries", "tags/t/members"} {
		for _, cursor := range []string{"x", "x_y", "0", "-1", "99999999999999999999_x", "9000000000000000000_x"} {
			check(c.Want(http.StatusBadRequest, "GET /api/"+list+"?after="+cursor), "cursor")
		}
	}
}

// PostgreSQL refuses some text and some times, and its refusal would be a 500.
func TestNoParameterMakesTheServerFail(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("admin")
	holds := func(route string, body ...string) {
		a := c.Call(route, body...)
		assert.Less(t, a.Status, http.StatusInternalServerError, "%s %.200s\n%.300s", route, body, a.Body)
	}
	odd := []string{"\x00", "\xff", `'?0\`, "0000-01-01T00:00:00Z", "0001-01-01T00:00:00+08:00", "-62150000000000000_x", "99999999999"}
	for pattern, parameters := range described(c) {
		for _, p := range parameters {
			for _, value := range odd {
				route := fill(strings.Replace(pattern, "{"+p.Name+"}", url.PathEscape(value), 1))
				if p.In == "query" {
					route += "?" + url.Values{p.Name: {value}}.Encode()
				}
				holds(route)
				if page := strings.Replace(route, "GET /api/", "GET /", 1); page != route && len(value) == 1 {
					holds(page)
				}
			}
		}
	}

	c.PostResources(`{kind: Task, name: t, spec: {type: say}}`)
	c.Want(http.StatusAccepted, "POST /api/files", tablestest.Workbook(t, record.Job, sample.Row{"job_id": "1", "name": "Go"}))
	for _, row := range [][2]string{
		{"/api/tasks", `{"type": %s}`},
		{"/api/tasks", `{"type": "say", "args": %s}`},
		{"/api/tasks", `{"type": "say", "summary": %s}`},
		{"/api/tasks", `{"type": "say", "unique_key": %s}`},
		{"/api/tasks", `{"type": "say", "retries": %s}`},
		{"/api/tasks", `{"type": "say", "delay": %[1]s, "timeout": %[1]s}`},
		{"/api/runs", `{"resource": %s}`},
		{"/api/runs", `{"resource": "task/t", "from": %s}`},
		{"/api/files/merge", `{"file": %s}`},
		{"/api/tokens", `{"role": "viewer", "user": %s}`},
		{"/api/tokens", `{"role": "viewer", "user": "ada", "expires": %s}`},
		{"/api/datasets/jobs/preview", `{"field": "name", "operator": "=", "value": %s}`},
		{"/api/datasets/jobs/preview", `{"field": "year", "operator": "=", "value": %s}`},
		{"/api/resources", `{"kind": "Tag", "name": "t", "folder": %s}`},
	} {
		for _, value := range []string{`"a\u0000"`, "\"\xff\"", `"\ud800"`, `"100000d"`, `-1`, `99999999999`, `null`, strconv.Quote(incompressible())} {
			for range 2 { // the second finds what the first made
				holds("POST "+row[0], fmt.Sprintf(row[1], value))
			}
		}
	}
}

// incompressible is too long for an entry of an index.
func incompressible() (text string) {
	for range 400 {
		text += rand.Text()
	}
	return text
}
