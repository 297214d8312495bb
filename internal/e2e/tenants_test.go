package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/feature/graphs/review/reviewtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestATenantSeesAndChangesNothingOfAnothers(t *testing.T) {
	t.Parallel()
	home := reviewtest.NewOperator(t, "", extractiontest.Accept)
	s, private := home.Site, "Confidential"
	tenants := map[string]webtest.Caller{
		"default": s.As("admin"), "north": s.Bearer(s.Token("admin", "--tenant", "North")), "south": s.Bearer(s.Token("admin", "--tenant", "south")),
	}
	type holding struct{ task, published, pending, node string }
	held := map[string]holding{}
	for name, c := range tenants {
		id := reviewtest.Reviewable(c, extractiontest.Entity("company", "Acme", `, "properties": {"of": "`+private+name+`"}`), extractiontest.Entity("company", private+name, ""))
		h := holding{task: id, published: reviewtest.Candidate(c, id, "Acme"), pending: reviewtest.Candidate(c, id, private+name)}
		c.Want(http.StatusOK, "POST /api/candidates/"+h.published+"/approve")
		c.Want(http.StatusOK, "POST /api/publish?task_id="+id)
		h.node = c.List("/api/kg/nodes", "uid")[0]
		held[name] = h
	}
	state := func(tenant string) []string {
		return append(reviewtest.Projected(home, tenant), testbed.Value[[]string](t, s.DB, `
			select t::text from sluice.kg_task t where tenant = ?0 union all select t::text from sluice.kg_entity_candidate t where tenant = ?0
			union all select t::text from sluice.kg_entity_confirm t where tenant = ?0 union all select t::text from graph_node t where tenant = ?0
			union all select t::text from sluice.audit_log t where tenant = ?0 and action not like 'session%' order by 1`, tenant)...)
	}

	for _, pair := range [][2]string{{"south", "north"}, {"south", "default"}, {"default", "north"}} {
		c, theirs, before := tenants[pair[0]], held[pair[1]], state(pair[1])
		require.Contains(t, before, fmt.Sprintf(`company Acme {"of": "%s"}`, private+pair[1]))
		for _, row := range routes {
			if pair[0] != "default" && row.role != anybody && !forTenants(row.pattern) {
				assert.Equal(t, http.StatusForbidden, c.Call(fill(row.pattern)).Status, row.pattern)
				continue
			}
			pattern, made := strings.ReplaceAll(row.pattern, "{uid}", "{id}"), map[[2]string]bool{}
			for _, id := range []string{theirs.task, theirs.pending, theirs.node} {
				route := fill(strings.ReplaceAll(pattern, "{id}", id))
				calls := [][2]string{{route, ""}}
				if forTenants(row.pattern) {
					calls = append(calls, [][2]string{
						{route + "?task_id=" + id, ""},
						{route + "?task_id=" + id + "&dry_run=true", ""},
						{route, `{"task_id": "` + id + `"}`},
						{route, `{"ids": ["` + id + `"]}`},
						{route, `{"into": "` + theirs.published + `"}`},
						{route, `{"ids": ["` + held[pair[0]].pending + `"], "into": "` + theirs.published + `"}`},
					}...)
					calls = append(calls, consoleCalls(row.pattern, id, theirs.pending, theirs.published)...)
				}
				for _, call := range calls {
					if made[call] || strings.HasPrefix(route, "GET ") && call[1] != "" { // no GET reads its body
						continue
					}
					made[call] = true
					a := c.Call(call[0], call[1])
					assert.NotContains(t, a.Body, private+pair[1], call)
					if strings.Contains(pattern, "{id}") && forTenants(row.pattern) {
						assert.GreaterOrEqual(t, a.Status, http.StatusBadRequest, call)
					}
					if a.Status == http.StatusOK && forTenants(row.pattern) && !strings.Contains(call[0], "?") {
						assert.NotContains(t, a.Body, theirs.task, call)
					}
				}
			}
		}
		// Nor do the pages of its own task take what is another's.
		own := held[pair[0]]
		for _, call := range [][2]string{
			{"GET /graph/tasks/" + own.task + "/mentions?candidate_id=" + theirs.pending},
			{"GET /graph/tasks/" + own.task + "/merge?ids=" + theirs.pending},
			{"POST /graph/tasks/" + own.task + "/review", "approve=" + theirs.pending},
			{"POST /graph/tasks/" + own.task + "/merge", "ids=" + own.pending + "&into=" + theirs.published},
			{"POST /graph/tasks/" + own.task + "/merge", "ids=" + own.pending + "&node=" + theirs.node},
		} {
			a := c.Call(call[0], call[1])
			assert.Contains(t, []int{http.StatusNotFound, http.StatusUnprocessableEntity}, a.Status, call)
			assert.NotContains(t, a.Body, private+pair[1], call)
		}
		assert.Equal(t, before, state(pair[1]), "%s has changed what is %s's", pair[0], pair[1])
	}
	assert.NotContains(t, tenants["default"].Get("/api/audit?limit=1000").Body, held["north"].task)

	s.Apply(0, `{kind: Dataset, name: nodes, spec: {table: graph_node, key: uid}}`, extractiontest.Serve(t, "tenants: [North]", extractiontest.Accept))
	preview := home.Want(http.StatusOK, "POST /api/datasets/nodes/preview", `{"field": "name", "operator": "notNull"}`)
	assert.Equal(t, "1", preview.Text("count"), "users' SQL is the default tenant's")
	tenants["north"].Want(http.StatusCreated, "POST /api/kg/tasks", `{"extractor": "postings"}`)
	tenants["south"].Call("POST /api/kg/tasks", `{"extractor": "postings"}`).Is(http.StatusUnprocessableEntity, "no extractor")
	assert.Empty(t, tenants["south"].List("/api/kg/tasks?status=created", "id"))
}

// consoleCalls are the routes and bodies that the console's forms send to a pattern.
func consoleCalls(pattern, id, pending, published string) (calls [][2]string) {
	verbs := []string{""}
	switch {
	case !strings.Contains(pattern, " /graph"):
		return nil
	case strings.Contains(pattern, "{verb}"):
		verbs = []string{"start", "candidates", "publish", "rollback", "revoke", "sync", "rebuild"}
	}
	for _, verb := range verbs {
		route := strings.NewReplacer("{id}", id, "{verb}", verb).Replace(pattern)
		for _, form := range []string{"approve=" + pending, "all=reject", "verb=reject&ids=" + pending, "ids=" + pending + "&into=" + published} {
			if strings.HasPrefix(route, "GET ") {
				calls = append(calls, [2]string{route + "?" + form})
			} else {
				calls = append(calls, [2]string{route, form})
			}
		}
	}
	return calls
}

func forTenants(pattern string) bool {
	_, path, _ := strings.Cut(pattern, " ")
	return slices.ContainsFunc([]string{"/api/kg/", "/api/candidates", "/api/publish", "/api/rollback", "/graph", "/sign-out", "/preferences", "/{$}"},
		func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
