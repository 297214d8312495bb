package e2e_test

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

const (
	anybody                 access.Role = 0
	viewer, operator, admin             = access.Viewer, access.Operator, access.Admin
)

// routes has every route, the least role that may call it, and its answer to that role where the body is empty and what
// the path names does not exist.
var routes = []struct {
	pattern string
	role    access.Role
	status  int
}{
	{"GET /healthz", anybody, 200},
	{"GET /readyz", anybody, 200},
	{"GET /metrics", anybody, 200},
	{"GET /assets/console.css", anybody, 200},
	{"GET /queues/", viewer, 200},
	{"GET /queues/api/queues", viewer, 200},
	{"GET /api/openapi.json", viewer, 200},
	{"GET /api/openapi.yaml", viewer, 200},
	{"GET /api/no-such-route", viewer, 404},
	{"GET /no-such-page", viewer, 404},

	{"GET /api/overview", viewer, 200},
	{"GET /api/tasks", viewer, 200},
	{"POST /api/tasks", operator, 400},
	{"GET /api/tasks/{id}", viewer, 404},
	{"POST /api/tasks/{id}/retry", operator, 404},
	{"POST /api/tasks/{id}/cancel", operator, 404},
	{"GET /api/runs", viewer, 200},
	{"POST /api/runs", operator, 400},
	{"GET /api/runs/{id}", viewer, 404},
	{"GET /api/runs/{id}/logs", viewer, 404},
	{"POST /api/runs/{id}/cancel", operator, 404},
	{"POST /api/runs/{id}/retry", operator, 404},
	{"POST /api/runs/{id}/approve", operator, 404},
	{"POST /api/runs/{id}/reject", operator, 404},
	{"GET /api/queues", viewer, 200},
	{"POST /api/queues/pause", operator, 200},
	{"POST /api/queues/resume", operator, 200},
	{"GET /api/resources", viewer, 200},
	{"POST /api/resources", operator, 400},
	{"GET /api/resources/{kind}/{name}", viewer, 404},
	{"DELETE /api/resources/{kind}/{name}", operator, 404},
	{"GET /api/resources/{kind}/{name}/history", viewer, 404},
	{"POST /api/resources/{kind}/{name}/restore", operator, 404},
	{"GET /api/resources/{kind}/{name}/next", viewer, 404},
	{"GET /api/resources/{kind}/{name}/firings", viewer, 404},
	{"POST /api/resources/{kind}/{name}/pause", operator, 404},
	{"POST /api/resources/{kind}/{name}/resume", operator, 404},
	{"POST /api/resources/{kind}/{name}/backfill", operator, 400},
	{"GET /api/schedules", viewer, 200},
	{"POST /api/calendars/{name}/import", operator, 400},
	{"GET /api/inbox", viewer, 200},
	{"POST /api/inbox/read", operator, 200},
	{"POST /api/channels/{name}/test", operator, 404},
	{"GET /api/files", viewer, 200},
	{"POST /api/files", operator, 400},
	{"POST /api/files/merge", operator, 400},
	{"POST /api/files/sync", admin, 400},
	{"GET /api/files/impact", viewer, 422},
	{"POST /api/files/retract", admin, 400},
	{"GET /api/rejected", viewer, 200},
	{"GET /api/rejected/export", viewer, 200},
	{"GET /api/export", viewer, 422},
	{"GET /api/jobs", viewer, 200},
	{"POST /api/jobs", operator, 400},
	{"GET /api/jobs/{id}", viewer, 404},
	{"PATCH /api/jobs/{id}", operator, 400},
	{"PUT /api/jobs/{id}/tags", operator, 400},
	{"GET /api/jobs/{id}/explain", viewer, 404},
	{"GET /api/companies", viewer, 200},
	{"POST /api/companies", operator, 400},
	{"GET /api/companies/{id}", viewer, 404},
	{"PATCH /api/companies/{id}", operator, 400},
	{"PUT /api/companies/{id}/tags", operator, 400},
	{"GET /api/companies/{id}/explain", viewer, 404},
	{"GET /api/tags", viewer, 200},
	{"GET /api/tags/{tag}/members", viewer, 200},
	{"GET /api/datasets/{dataset}/members/{key}/tags", viewer, 200},
	{"GET /api/datasets/{dataset}/fields", viewer, 200},
	{"POST /api/datasets/{dataset}/preview", operator, 400},
	{"GET /api/audiences/{name}/preview", viewer, 404},
	{"GET /api/deliveries", viewer, 200},
	{"GET /api/kg/extractors", viewer, 200},
	{"GET /api/kg/tasks", viewer, 200},
	{"POST /api/kg/tasks", operator, 400},
	{"GET /api/kg/tasks/{id}", viewer, 404},
	{"POST /api/kg/tasks/{id}/start", operator, 404},
	{"POST /api/kg/tasks/{id}/revoke", operator, 404},
	{"GET /api/kg/tasks/{id}/mentions", viewer, 404},
	{"GET /api/kg/audit", viewer, 200},
	{"GET /api/kg/graphs", viewer, 200},
	{"POST /api/kg/sync", operator, 202},
	{"POST /api/kg/rebuild", operator, 202},
	{"GET /api/kg/nodes", viewer, 200},
	{"GET /api/kg/nodes/{uid}", viewer, 404},
	{"POST /api/callback/status", anybody, 401},
	{"POST /api/callback/extract", anybody, 401},
	{"POST /api/candidates/from-mentions", operator, 400},
	{"GET /api/candidates", viewer, 422},
	{"GET /api/candidates/{id}", viewer, 404},
	{"POST /api/candidates/approve", operator, 400},
	{"POST /api/candidates/{id}/approve", operator, 404},
	{"POST /api/candidates/reject", operator, 400},
	{"POST /api/candidates/{id}/reject", operator, 404},
	{"POST /api/candidates/merge", operator, 400},
	{"POST /api/candidates/{id}/merge", operator, 400},
	{"POST /api/candidates/reopen", operator, 400},
	{"POST /api/candidates/{id}/reopen", operator, 404},
	{"POST /api/publish", operator, 422},
	{"POST /api/rollback", operator, 422},
	{"GET /api/pipelines", viewer, 200},
	{"GET /api/pipelines/{name}", viewer, 404},
	{"GET /api/pipelines/{name}/rejected", viewer, 404},
	{"POST /api/pipelines/{name}/replay", operator, 404},
	{"POST /api/pipelines/{name}/resync", operator, 404},
	{"GET /api/endpoints", viewer, 200},
	{"POST /api/endpoints/{name}/try", operator, 404},
	{"GET /api/lineage", viewer, 200},
	{"GET /api/doctor", admin, 200},
	{"GET /api/audit", admin, 200},
	{"GET /api/tokens", admin, 200},
	{"POST /api/tokens", admin, 400},
	{"DELETE /api/tokens/{id}", admin, 404},

	{"GET /sign-in", anybody, 200},
	{"POST /sign-in", anybody, 401},
	{"POST /sign-out", viewer, 303},
	{"POST /preferences", viewer, 303},
	{"GET /{$}", viewer, 200},
	{"POST /queue/{verb}", operator, 404},
	{"GET /runs", viewer, 200},
	{"POST /runs", operator, 400},
	{"GET /runs/{id}", viewer, 404},
	{"GET /runs/{id}/logs", viewer, 404},
	{"POST /runs/{id}/{verb}", operator, 404},
	{"POST /runs/{id}/approve", operator, 404},
	{"POST /runs/{id}/reject", operator, 404},
	{"GET /tasks", viewer, 200},
	{"GET /tasks/{id}", viewer, 404},
	{"POST /tasks/{id}/{verb}", operator, 404},
	{"GET /resources", viewer, 200},
	{"GET /new-resource", operator, 200},
	{"POST /resources", operator, 422},
	{"GET /resources/{kind}/{name}", viewer, 404},
	{"POST /resources/{kind}/{name}/{verb}", operator, 404},
	{"GET /schedules", viewer, 200},
	{"GET /schedules/{kind}/{name}", viewer, 404},
	{"POST /schedules/{kind}/{name}/{verb}", operator, 404},
	{"GET /inbox", viewer, 200},
	{"POST /inbox/read", operator, 303},
	{"GET /audiences", viewer, 200},
	{"GET /new-audience", operator, 200},
	{"GET /audiences/{name}", viewer, 303},
	{"POST /builder", operator, 400},
	{"POST /builder/preview", viewer, 400},
	{"GET /deliveries", viewer, 200},
	{"GET /jobs", viewer, 200},
	{"GET /jobs/{id}", viewer, 404},
	{"GET /companies", viewer, 200},
	{"GET /companies/{id}", viewer, 404},
	{"GET /new-job", operator, 200},
	{"POST /jobs", operator, 422},
	{"GET /jobs/{id}/edit", operator, 404},
	{"POST /jobs/{id}", operator, 404},
	{"POST /jobs/{id}/tags", operator, 404},
	{"GET /new-company", operator, 200},
	{"POST /companies", operator, 422},
	{"GET /companies/{id}/edit", operator, 404},
	{"POST /companies/{id}", operator, 404},
	{"POST /companies/{id}/tags", operator, 404},
	{"GET /export", viewer, 400},
	{"GET /rejected", viewer, 200},
	{"GET /rejected/export", viewer, 400},
	{"GET /retract", admin, 400},
	{"POST /retract", admin, 400},
	{"GET /files", viewer, 200},
	{"POST /files", operator, 400},
	{"POST /files/merge", operator, 404},
	{"GET /pipelines", viewer, 200},
	{"GET /pipelines/{name}", viewer, 404},
	{"GET /pipelines/{name}/rejected", viewer, 404},
	{"POST /pipelines/{name}/{verb}", operator, 404},
	{"GET /endpoints", viewer, 200},
	{"GET /endpoints/{name}", viewer, 404},
	{"POST /endpoints/{name}", operator, 404},
	{"GET /lineage", viewer, 200},
	{"GET /graph", viewer, 200},
	{"GET /graph/new-task", operator, 200},
	{"POST /graph/tasks", operator, 422},
	{"GET /graph/tasks/{id}", viewer, 404},
	{"GET /graph/tasks/{id}/mentions", viewer, 404},
	{"GET /graph/tasks/{id}/review", viewer, 404},
	{"POST /graph/tasks/{id}/review", operator, 404},
	{"GET /graph/tasks/{id}/merge", operator, 404},
	{"POST /graph/tasks/{id}/merge", operator, 404},
	{"GET /graph/tasks/{id}/{verb}", viewer, 404},
	{"POST /graph/tasks/{id}/{verb}", operator, 404},
	{"GET /graph/nodes", viewer, 200},
	{"GET /graph/nodes/{id}", viewer, 404},
	{"POST /graph/{verb}", operator, 404},
	{"GET /graph/trail", viewer, 200},
	{"GET /audit", admin, 200},
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// fill makes a route of a pattern.
func fill(pattern string) string {
	return wildcard.ReplaceAllString(strings.NewReplacer("{$}", "", "{kind}", "tag", "{dataset}", "jobs").Replace(pattern), "x")
}

type parameter struct{ Name, In string }

// described returns the API's patterns, as it describes them, each with its parameters.
func described(c webtest.Caller) map[string][]parameter {
	patterns := map[string][]parameter{}
	for path, methods := range webtest.Decode[map[string]map[string]struct{ Parameters []parameter }](c.T, c.Get("/api/openapi.json").Text("paths")) {
		for method, operation := range methods {
			patterns[strings.ToUpper(method)+" "+path] = operation.Parameters
		}
	}
	require.NotEmpty(c.T, patterns)
	return patterns
}

func TestEachRoleMayCallJustItsRoutes(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	secrets := map[access.Role]string{}
	for _, role := range []access.Role{viewer, operator, admin} {
		secrets[role] = s.Token(role.String())
	}
	unlisted := described(s.Bearer(secrets[viewer]))
	for _, pattern := range unconnected().Console().Patterns() {
		unlisted[pattern] = nil
	}

	for _, row := range routes {
		delete(unlisted, row.pattern)
		route := fill(row.pattern)
		for _, stranger := range []webtest.Caller{s.Anybody(), s.Bearer("sluice_WRONG"), s.Anybody().WithHeader("Cookie", "sluice_session="+secrets[admin])} {
			switch a := stranger.Call(route); {
			case row.role == anybody:
				assert.Equal(t, row.status, a.Status, route)
			case a.Status == http.StatusSeeOther:
				assert.Equal(t, "/sign-in?next="+url.QueryEscape(strings.TrimPrefix(route, "GET ")), a.Header.Get("Location"))
			default:
				assert.Equal(t, http.StatusUnauthorized, a.Status, route)
			}
		}
		for role, secret := range secrets {
			want := row.status
			if role < row.role {
				want = http.StatusForbidden
			}
			assert.Equal(t, want, s.Bearer(secret).Call(route).Status, "%s, with the token of a %s", route, role)
			assert.Equal(t, want, s.SignIn(secret).Call(route).Status, "%s, with the session of a %s", route, role)
		}
	}
	assert.Empty(t, unlisted, "these routes need a row in the table")
}

func writingRoutes() (found []string) {
	for _, row := range routes {
		if !strings.HasPrefix(row.pattern, "GET ") {
			found = append(found, fill(row.pattern))
		}
	}
	return found
}

func TestAnotherSitesPageCannotPost(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	browser := s.SignIn(s.Token("admin"))
	for _, forged := range []webtest.Caller{
		browser.WithHeader("Sec-Fetch-Site", "cross-site"),
		browser.WithHeader("Sec-Fetch-Site", "same-site"), // another port of this host, which gets the cookie too
		browser.WithHeader("Origin", "https://elsewhere.example"),
		browser.WithHeader("Origin", "null"),
	} {
		for _, route := range writingRoutes() {
			assert.Contains(t, forged.Want(http.StatusForbidden, route).Body, "another site")
		}
	}
	browser.WithHeader("Origin", s.URL).Want(http.StatusSeeOther, "POST /queue/pause")
	browser.WithHeader("Sec-Fetch-Site", "same-origin").Want(http.StatusOK, "POST /api/queues/resume")
	assert.Contains(t, browser.Get("/").Header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
}

// spaces is a body of any length, which counts how much of it was asked for.
type spaces struct{ read int }

func (s *spaces) ReadAt(p []byte, _ int64) (int, error) {
	s.read += len(p)
	return copy(p, strings.Repeat(" ", len(p))), nil
}

func TestABodyOverTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("admin")
	for _, route := range writingRoutes() {
		body := &spaces{}
		a := c.WithHeader("Expect", "100-continue").Send(route, io.NewSectionReader(body, 0, 129<<20))
		assert.Equal(t, http.StatusRequestEntityTooLarge, a.Status, route)
		assert.Zero(t, body.read, "%s asked for a body that it had been told is too large", route)
	}
	for route, limit := range map[string]int{"POST /sign-in": 16 << 10, "POST /api/runs": 1 << 20, "POST /api/resources": 8 << 20} {
		unannounced := func(length int) int {
			return c.Send(route, io.MultiReader(strings.NewReader(strings.Repeat(" ", length)))).Status
		}
		assert.Equal(t, http.StatusRequestEntityTooLarge, unannounced(limit+1), route)
		assert.NotEqual(t, http.StatusRequestEntityTooLarge, unannounced(limit), route)
	}
}
