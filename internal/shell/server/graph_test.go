package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

// reviewable takes records as far as their candidates.
func reviewable(c webtest.Caller, records ...string) (id string) {
	c.T.Helper()
	id = finished(c)
	callback(c, "extract", results(id, "", records...)).Is(http.StatusOK, "")
	c.Want(http.StatusOK, "POST /api/candidates/from-mentions", `{"task_id": "`+id+`"}`)
	return id
}

func candidate(c webtest.Caller, id, name string) string {
	c.T.Helper()
	page := c.Get("/api/candidates?task_id=" + id)
	return page.Column("id")[slices.Index(page.Column("name"), name)]
}

func approveAll(c webtest.Caller, id string) {
	c.T.Helper()
	c.Want(http.StatusOK, "POST /api/candidates/approve", `{"task_id": "`+id+`"}`)
}

// projected waits for the syncer, and returns the tenant's nodes and edges.
func projected(c webtest.Caller, tenant string) []string {
	c.T.Helper()
	testbed.UntilSQL(c.T, c.DB, `select not exists (select from sluice.run where resource like 'graph/%' and end_datetime is null)`)
	return testbed.Value[[]string](c.T, c.DB, `
		select (code || ' ' || name || ' ' || properties) collate "C" from graph_node where tenant = ?0 union all
		select head.name || ' ' || edge.code || ' ' || tail.name
		from graph_edge edge join graph_node head on head.uid = from_uid join graph_node tail on tail.uid = to_uid where edge.tenant = ?0 order by 1`, tenant)
}

func TestFromAnExtractorToTheGraph(t *testing.T) {
	t.Parallel()
	const odd = "C'); drop table graph_node; -- `\"?0 $1 \\"
	orders := make(chan extractiontest.Order, 1)
	c := graphSite(t, "", func(w http.ResponseWriter, order extractiontest.Order) {
		orders <- order
		extractiontest.Accept(w, order)
	})
	confirms := func() []string {
		return testbed.Value[[]string](t, c.DB, `
			select distinct status || ' ' || sync_status from (
				select status, sync_status from sluice.kg_entity_confirm union all select status, sync_status from sluice.kg_relation_confirm) confirm`)
	}

	c.Call("POST /api/kg/tasks", `{"extractor": "nobody"}`).Is(http.StatusUnprocessableEntity, `no extractor "nobody"`)
	c.Call("POST /api/kg/tasks", `{"extractor": "postings", "ext_entity_codes": ["person"]}`).Is(http.StatusUnprocessableEntity, `"person" is not among`)
	id := c.Call("POST /api/kg/tasks", `{"extractor": "Postings", "ext_entity_codes": ["company", "job"], "ext_relation_codes": ["posts"],
		"input": [9007199254740993, "it's \u0000"]}`).Is(http.StatusCreated, `"status":"created"`).Text("id")
	task, ofTask := "/api/kg/tasks/"+id, `{"task_id": "`+id+`"}`

	c.Want(http.StatusOK, "POST "+task+"/start")
	assert.Equal(t, extractiontest.Order{
		ID: id, CallbackURL: c.URL + "/api/callback", EntityCodes: []string{"company", "job"}, RelationCodes: []string{"posts"},
		Input: []byte(`[9007199254740993,"it's \u0000"]`),
	}, testbed.Receive(t, orders))
	assert.Equal(t, "x"+id, untilTask(c, id, "running").Text("external_task_id"))
	c.Call("POST "+task+"/start").Is(http.StatusConflict, "is running")

	found := results(id, "",
		entity("company", "ＡＣＭＥ　 corp", `, "properties": {"city": "Oslo", "staff": 9007199254740993}`),
		entity("company", "Acme Corp", `, "evidence": "Acme Corp hires"`),
		entity("company", " Acme Corp ", `, "properties": {"city": "Bergen"}, "evidence": {"page": 2}`),
		entity("company", "Acme Inc", `, "properties": {"city": "Rome", "o'd`+"`"+`d": true}`),
		entity("job", odd, ""), entity("job", "Spam", ""), entity("skill", "Go", ""), entity(odd, "x", ""),
		relation("company", "acme inc", "posts", "job", odd, ""), relation("company", "Acme Corp", "posts", "job", "spam", ""),
		relation("company", "Acme Corp", "posts", "skill", "Go", ""))
	callback(c, "extract", found).Is(http.StatusConflict, "the task is running")
	c.Call("POST /api/candidates/from-mentions", ofTask).Is(http.StatusConflict, "not finished")
	callback(c, "status", word(id, "finished")).Is(http.StatusOK, `"duplicate":false`)
	callback(c, "status", word(id, "finished")).Is(http.StatusOK, `"duplicate":true`)
	callback(c, "extract", found).Is(http.StatusOK, `"records":11,"invalid":3`)
	assert.Equal(t, []string{"skill", odd, "posts"}, c.List(task+"/mentions?status=invalid", "code"))

	c.Want(http.StatusOK, "POST /api/candidates/from-mentions", ofTask)
	candidates := c.Want(http.StatusOK, "POST /api/candidates/from-mentions", ofTask)
	assert.Equal(t, []string{"Acme Corp", "Acme Inc", odd, "Spam", "", ""}, candidates.Column("name"))
	assert.Equal(t, []string{"pending"}, slices.Compact(candidates.Column("status")))
	assert.JSONEq(t, `["Acme Corp hires", {"page": 2}]`, candidates.Column("evidence")[0])
	assert.JSONEq(t, `["ＡＣＭＥ　 corp"]`, candidates.Column("spellings")[0])
	ids := c.List("/api/candidates?task_id="+id, "id")
	require.Equal(t, candidates.Column("id"), ids)
	corp, inc, job, spam, postsSpam, postsJob := ids[0], ids[1], ids[2], ids[3], ids[4], ids[5]
	assert.Len(t, c.List(task+"/mentions?candidate_id="+corp, "name"), 3)

	for _, each := range []string{postsJob, postsSpam, spam, corp, corp} {
		c.Call("POST /api/candidates/"+each+"/approve").Is(http.StatusOK, `"locked_by_confirm":true`)
	}
	assert.Equal(t, []string{"CONFIRMED PENDING"}, confirms())
	c.Call("POST /api/candidates/"+corp+"/merge", `{"into": "`+inc+`"}`).Is(http.StatusConflict, "locked")
	c.Call("POST /api/candidates/"+inc+"/merge", `{"into": "`+job+`"}`).Is(http.StatusUnprocessableEntity, "of one code")
	c.Call("POST /api/candidates/"+inc+"/merge", `{"into": "`+inc+`"}`).Is(http.StatusUnprocessableEntity, "into itself")
	c.Call("POST /api/candidates/"+inc+"/merge", `{"into": "`+corp+`"}`).Is(http.StatusOK, `"status":"merged"`)
	c.Call("POST /api/candidates/"+spam+"/reject").Is(http.StatusOK, `"locked_by_confirm":false`)
	c.Call("POST /api/candidates/approve", `{"task_id": "`+id+`", "ids": []}`).Is(http.StatusUnprocessableEntity, "no candidate is named")

	c.Call("POST /api/publish?dry_run=true&task_id="+id).Is(http.StatusOK, `"blocked":true,"blocks":2`)
	c.Call("POST /api/publish?task_id="+id).Is(http.StatusConflict, `the job "Spam": `+spam+" is rejected")
	c.Call("POST /api/candidates/reject", `{"ids": ["`+postsSpam+`", "`+id+`-99"]}`).Is(http.StatusNotFound, "no candidate")
	c.Call("POST /api/candidates/reject", `{"ids": ["`+postsSpam+`"]}`).Is(http.StatusOK, `"changed":1`)
	approveAll(c, id)
	impact := c.Want(http.StatusOK, "POST /api/publish?dry_run=true&task_id="+id)
	assert.JSONEq(t, `{"added": 2, "updated": 0, "removed": 0, "unchanged": 0}`, impact.Text("nodes"))
	assert.Empty(t, projected(c, "default"))

	assert.Equal(t, impact.Text("edges"), c.Want(http.StatusOK, "POST /api/publish?task_id="+id).Text("edges"))
	graph := []string{"Acme Corp posts " + odd, "company Acme Corp {\"city\": \"Bergen\", \"o'd`d\": true, \"staff\": 9007199254740993}", "job " + odd + " {}"}
	assert.Equal(t, graph, projected(c, "default"))
	assert.Equal(t, []string{"PUBLISHED SYNCED"}, confirms())
	c.Call("POST /api/candidates/"+corp+"/reject").Is(http.StatusConflict, "is published")
	node := c.Get("/api/kg/nodes/" + c.List("/api/kg/nodes?name=ACME", "uid")[0])
	assert.Equal(t, odd, webtest.Decode[[]webtest.Object](t, node.Text("neighbours"))[0].Text("name"))
	assert.Len(t, webtest.Decode[[]webtest.Object](t, node.Text("supports")), 2)

	testbed.Exec(t, c.DB, `delete from graph_node where code = 'job'; insert into graph_node values ('default', gen_random_uuid(), 'job', 'stray')`)
	c.Want(http.StatusAccepted, "POST /api/kg/rebuild")
	assert.Equal(t, graph, projected(c, "default"))

	c.Call("POST /api/rollback?task_id="+id).Is(http.StatusOK, `"removed":2`)
	assert.Empty(t, projected(c, "default"))
	assert.Equal(t, []string{"ROLLED_BACK SYNCED"}, confirms())
	c.Want(http.StatusOK, "POST /api/publish?task_id="+id)
	assert.Equal(t, graph, projected(c, "default"))
	c.Want(http.StatusOK, "POST "+task+"/revoke")
	assert.Empty(t, projected(c, "default"))
	assert.Empty(t, c.List("/api/candidates?task_id="+id, "id"))
	for _, route := range []string{"/api/publish?task_id=" + id, "/api/candidates/" + spam + "/approve", task + "/start"} {
		c.Call("POST "+route).Is(http.StatusConflict, "is revoked")
	}
	callback(c, "extract", found).Is(http.StatusConflict, "is revoked")

	actions := c.List("/api/kg/audit", "action")
	slices.Reverse(actions)
	assert.Equal(t, strings.Fields(`kg_task.create kg_task.start kg_task.run callback_conflict callback_status callback_extract filtered_by_schema
		candidates.create review.accept review.merge review.reject review.accept publish sync rebuild sync rollback sync publish sync revoke sync
		callback_conflict`), slices.Compact(actions))
	assert.Equal(t, []string{"extractor/postings"}, c.List("/api/kg/audit?action=filtered_by_schema&task_id="+id, "actor"))
}

func TestWhatAnotherPublishedTaskSupportsStays(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept)
	first := reviewable(c, entity("company", "Acme", `, "properties": {"a": 1, "b": 1}`), entity("skill", "Go", `, "properties": {"a": 1}`),
		entity("skill", "Rust", ""), entity("skill", "Zig", ""))
	second := reviewable(c, entity("company", "ACME", `, "properties": {"b": 2}`), entity("job", "Coder", ""), entity("skill", "Rustlang", ""),
		relation("job", "Coder", "requires", "skill", "go", ""), relation("job", "Coder", "requires", "skill", "Rustlang", ""))
	merge := func() webtest.Answer {
		return c.Call("POST /api/candidates/"+candidate(c, second, "Rustlang")+"/merge", `{"into": "`+candidate(c, first, "Rust")+`"}`)
	}
	merge().Is(http.StatusConflict, "must be approved there first")
	approveAll(c, first)
	merge().Is(http.StatusOK, "")
	approveAll(c, second)
	c.Call("POST /api/publish?task_id="+second).Is(http.StatusConflict, "only the task "+first+" has approved it")

	c.Want(http.StatusOK, "POST /api/publish?task_id="+first)
	assert.Contains(t, projected(c, "default"), `company Acme {"a": 1, "b": 1}`, "what is merely confirmed stays out")
	c.Call("POST /api/publish?task_id="+second).Is(http.StatusOK, `"nodes":{"added":1,"updated":1,"removed":0,"unchanged":1}`)
	assert.Contains(t, projected(c, "default"), `company Acme {"a": 1, "b": 2}`)

	c.Want(http.StatusOK, "POST /api/kg/tasks/"+first+"/revoke")
	assert.Equal(t, []string{"Coder requires Go", "Coder requires Rust", `company ACME {"b": 2}`, "job Coder {}", "skill Go {}", "skill Rust {}"}, projected(c, "default"))
	c.Want(http.StatusOK, "POST /api/rollback?task_id="+second)
	assert.Empty(t, projected(c, "default"))
}

func TestATenantSeesAndChangesNothingOfAnothers(t *testing.T) {
	t.Parallel()
	home := graphSite(t, "", extractiontest.Accept)
	s, private := home.Site, "Confidential"
	tenants := map[string]webtest.Caller{
		"default": s.As("admin"), "north": s.Bearer(s.Token("admin", "--tenant", "North")), "south": s.Bearer(s.Token("admin", "--tenant", "south")),
	}
	type holding struct{ task, published, pending, node string }
	held := map[string]holding{}
	for name, c := range tenants {
		id := reviewable(c, entity("company", "Acme", `, "properties": {"of": "`+private+name+`"}`), entity("company", private+name, ""))
		h := holding{task: id, published: candidate(c, id, "Acme"), pending: candidate(c, id, private+name)}
		c.Want(http.StatusOK, "POST /api/candidates/"+h.published+"/approve")
		c.Want(http.StatusOK, "POST /api/publish?task_id="+id)
		h.node = c.List("/api/kg/nodes", "uid")[0]
		held[name] = h
	}
	state := func(tenant string) []string {
		return append(projected(home, tenant), testbed.Value[[]string](t, s.DB, `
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
