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
)

// reviewable takes records as far as their candidates.
func (c caller) reviewable(records ...string) (id string) {
	c.t.Helper()
	id = c.finished()
	c.callback("extract", results(id, "", records...)).is(http.StatusOK, "")
	c.want(http.StatusOK, "POST /api/candidates/from-mentions", `{"task_id": "`+id+`"}`)
	return id
}

func (c caller) candidate(id, name string) string {
	c.t.Helper()
	page := c.get("/api/candidates?task_id=" + id)
	return page.column("id")[slices.Index(page.column("name"), name)]
}

func (c caller) approveAll(id string) {
	c.t.Helper()
	c.want(http.StatusOK, "POST /api/candidates/approve", `{"task_id": "`+id+`"}`)
}

// projected waits for the syncer, and returns the tenant's nodes and edges.
func (s *site) projected(tenant string) []string {
	s.t.Helper()
	testbed.UntilSQL(s.t, s.DB, `select not exists (select from sluice.run where resource like 'graph/%' and end_datetime is null)`)
	return testbed.Value[[]string](s.t, s.DB, `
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

	c.call("POST /api/kg/tasks", `{"extractor": "nobody"}`).is(http.StatusUnprocessableEntity, `no extractor "nobody"`)
	c.call("POST /api/kg/tasks", `{"extractor": "postings", "ext_entity_codes": ["person"]}`).is(http.StatusUnprocessableEntity, `"person" is not among`)
	id := c.call("POST /api/kg/tasks", `{"extractor": "Postings", "ext_entity_codes": ["company", "job"], "ext_relation_codes": ["posts"],
		"input": [9007199254740993, "it's \u0000"]}`).is(http.StatusCreated, `"status":"created"`).text("id")
	task, ofTask := "/api/kg/tasks/"+id, `{"task_id": "`+id+`"}`

	c.want(http.StatusOK, "POST "+task+"/start")
	assert.Equal(t, extractiontest.Order{
		ID: id, CallbackURL: c.url + "/api/callback", EntityCodes: []string{"company", "job"}, RelationCodes: []string{"posts"},
		Input: []byte(`[9007199254740993,"it's \u0000"]`),
	}, testbed.Receive(t, orders))
	assert.Equal(t, "x"+id, c.untilTask(id, "running").text("external_task_id"))
	c.call("POST "+task+"/start").is(http.StatusConflict, "is running")

	found := results(id, "",
		entity("company", "ＡＣＭＥ　 corp", `, "properties": {"city": "Oslo", "staff": 9007199254740993}`),
		entity("company", "Acme Corp", `, "evidence": "Acme Corp hires"`),
		entity("company", " Acme Corp ", `, "properties": {"city": "Bergen"}, "evidence": {"page": 2}`),
		entity("company", "Acme Inc", `, "properties": {"city": "Rome", "o'd`+"`"+`d": true}`),
		entity("job", odd, ""), entity("job", "Spam", ""), entity("skill", "Go", ""), entity(odd, "x", ""),
		relation("company", "acme inc", "posts", "job", odd, ""), relation("company", "Acme Corp", "posts", "job", "spam", ""),
		relation("company", "Acme Corp", "posts", "skill", "Go", ""))
	c.callback("extract", found).is(http.StatusConflict, "the task is running")
	c.call("POST /api/candidates/from-mentions", ofTask).is(http.StatusConflict, "not finished")
	c.callback("status", word(id, "finished")).is(http.StatusOK, `"duplicate":false`)
	c.callback("status", word(id, "finished")).is(http.StatusOK, `"duplicate":true`)
	c.callback("extract", found).is(http.StatusOK, `"records":11,"invalid":3`)
	assert.Equal(t, []string{"skill", odd, "posts"}, c.list(task+"/mentions?status=invalid", "code"))

	c.want(http.StatusOK, "POST /api/candidates/from-mentions", ofTask)
	candidates := c.want(http.StatusOK, "POST /api/candidates/from-mentions", ofTask)
	assert.Equal(t, []string{"Acme Corp", "Acme Inc", odd, "Spam", "", ""}, candidates.column("name"))
	assert.Equal(t, []string{"pending"}, slices.Compact(candidates.column("status")))
	assert.JSONEq(t, `["Acme Corp hires", {"page": 2}]`, candidates.column("evidence")[0])
	assert.JSONEq(t, `["ＡＣＭＥ　 corp"]`, candidates.column("spellings")[0])
	ids := c.list("/api/candidates?task_id="+id, "id")
	require.Equal(t, candidates.column("id"), ids)
	corp, inc, job, spam, postsSpam, postsJob := ids[0], ids[1], ids[2], ids[3], ids[4], ids[5]
	assert.Len(t, c.list(task+"/mentions?candidate_id="+corp, "name"), 3)

	for _, each := range []string{postsJob, postsSpam, spam, corp, corp} {
		c.call("POST /api/candidates/"+each+"/approve").is(http.StatusOK, `"locked_by_confirm":true`)
	}
	assert.Equal(t, []string{"CONFIRMED PENDING"}, confirms())
	c.call("POST /api/candidates/"+corp+"/merge", `{"into": "`+inc+`"}`).is(http.StatusConflict, "locked")
	c.call("POST /api/candidates/"+inc+"/merge", `{"into": "`+job+`"}`).is(http.StatusUnprocessableEntity, "of one code")
	c.call("POST /api/candidates/"+inc+"/merge", `{"into": "`+inc+`"}`).is(http.StatusUnprocessableEntity, "into itself")
	c.call("POST /api/candidates/"+inc+"/merge", `{"into": "`+corp+`"}`).is(http.StatusOK, `"status":"merged"`)
	c.call("POST /api/candidates/"+spam+"/reject").is(http.StatusOK, `"locked_by_confirm":false`)
	c.call("POST /api/candidates/approve", `{"task_id": "`+id+`", "ids": []}`).is(http.StatusUnprocessableEntity, "no candidate is named")

	c.call("POST /api/publish?dry_run=true&task_id="+id).is(http.StatusOK, `"blocked":true,"blocks":2`)
	c.call("POST /api/publish?task_id="+id).is(http.StatusConflict, `the job "Spam": `+spam+" is rejected")
	c.call("POST /api/candidates/reject", `{"ids": ["`+postsSpam+`", "`+id+`-99"]}`).is(http.StatusNotFound, "no candidate")
	c.call("POST /api/candidates/reject", `{"ids": ["`+postsSpam+`"]}`).is(http.StatusOK, `"changed":1`)
	c.approveAll(id)
	impact := c.want(http.StatusOK, "POST /api/publish?dry_run=true&task_id="+id)
	assert.JSONEq(t, `{"added": 2, "updated": 0, "removed": 0, "unchanged": 0}`, impact.text("nodes"))
	assert.Empty(t, c.projected("default"))

	assert.Equal(t, impact.text("edges"), c.want(http.StatusOK, "POST /api/publish?task_id="+id).text("edges"))
	graph := []string{"Acme Corp posts " + odd, "company Acme Corp {\"city\": \"Bergen\", \"o'd`d\": true, \"staff\": 9007199254740993}", "job " + odd + " {}"}
	assert.Equal(t, graph, c.projected("default"))
	assert.Equal(t, []string{"PUBLISHED SYNCED"}, confirms())
	c.call("POST /api/candidates/"+corp+"/reject").is(http.StatusConflict, "is published")
	node := c.get("/api/kg/nodes/" + c.list("/api/kg/nodes?name=ACME", "uid")[0])
	assert.Equal(t, odd, decode[[]object](t, node.text("neighbours"))[0].text("name"))
	assert.Len(t, decode[[]object](t, node.text("supports")), 2)

	testbed.Exec(t, c.DB, `delete from graph_node where code = 'job'; insert into graph_node values ('default', gen_random_uuid(), 'job', 'stray')`)
	c.want(http.StatusAccepted, "POST /api/kg/rebuild")
	assert.Equal(t, graph, c.projected("default"))

	c.call("POST /api/rollback?task_id="+id).is(http.StatusOK, `"removed":2`)
	assert.Empty(t, c.projected("default"))
	assert.Equal(t, []string{"ROLLED_BACK SYNCED"}, confirms())
	c.want(http.StatusOK, "POST /api/publish?task_id="+id)
	assert.Equal(t, graph, c.projected("default"))
	c.want(http.StatusOK, "POST "+task+"/revoke")
	assert.Empty(t, c.projected("default"))
	assert.Empty(t, c.list("/api/candidates?task_id="+id, "id"))
	for _, route := range []string{"/api/publish?task_id=" + id, "/api/candidates/" + spam + "/approve", task + "/start"} {
		c.call("POST "+route).is(http.StatusConflict, "is revoked")
	}
	c.callback("extract", found).is(http.StatusConflict, "is revoked")

	actions := c.list("/api/kg/audit", "action")
	slices.Reverse(actions)
	assert.Equal(t, strings.Fields(`kg_task.create kg_task.start kg_task.run callback_conflict callback_status callback_extract filtered_by_schema
		candidates.create review.accept review.merge review.reject review.accept publish sync rebuild sync rollback sync publish sync revoke sync
		callback_conflict`), slices.Compact(actions))
	assert.Equal(t, []string{"extractor/postings"}, c.list("/api/kg/audit?action=filtered_by_schema&task_id="+id, "actor"))
}

func TestWhatAnotherPublishedTaskSupportsStays(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept)
	first := c.reviewable(entity("company", "Acme", `, "properties": {"a": 1, "b": 1}`), entity("skill", "Go", `, "properties": {"a": 1}`),
		entity("skill", "Rust", ""), entity("skill", "Zig", ""))
	second := c.reviewable(entity("company", "ACME", `, "properties": {"b": 2}`), entity("job", "Coder", ""), entity("skill", "Rustlang", ""),
		relation("job", "Coder", "requires", "skill", "go", ""), relation("job", "Coder", "requires", "skill", "Rustlang", ""))
	merge := func() answer {
		return c.call("POST /api/candidates/"+c.candidate(second, "Rustlang")+"/merge", `{"into": "`+c.candidate(first, "Rust")+`"}`)
	}
	merge().is(http.StatusConflict, "must be approved there first")
	c.approveAll(first)
	merge().is(http.StatusOK, "")
	c.approveAll(second)
	c.call("POST /api/publish?task_id="+second).is(http.StatusConflict, "only the task "+first+" has approved it")

	c.want(http.StatusOK, "POST /api/publish?task_id="+first)
	assert.Contains(t, c.projected("default"), `company Acme {"a": 1, "b": 1}`, "what is merely confirmed stays out")
	c.call("POST /api/publish?task_id="+second).is(http.StatusOK, `"nodes":{"added":1,"updated":1,"removed":0,"unchanged":1}`)
	assert.Contains(t, c.projected("default"), `company Acme {"a": 1, "b": 2}`)

	c.want(http.StatusOK, "POST /api/kg/tasks/"+first+"/revoke")
	assert.Equal(t, []string{"Coder requires Go", "Coder requires Rust", `company ACME {"b": 2}`, "job Coder {}", "skill Go {}", "skill Rust {}"}, c.projected("default"))
	c.want(http.StatusOK, "POST /api/rollback?task_id="+second)
	assert.Empty(t, c.projected("default"))
}

func TestATenantSeesAndChangesNothingOfAnothers(t *testing.T) {
	t.Parallel()
	home := graphSite(t, "", extractiontest.Accept)
	s, private := home.site, "Confidential"
	tenants := map[string]caller{
		"default": s.as("admin"), "north": s.bearer(s.token("admin", "--tenant", "North").Secret), "south": s.bearer(s.token("admin", "--tenant", "south").Secret),
	}
	type holding struct{ task, published, pending, node string }
	held := map[string]holding{}
	for name, c := range tenants {
		id := c.reviewable(entity("company", "Acme", `, "properties": {"of": "`+private+name+`"}`), entity("company", private+name, ""))
		h := holding{task: id, published: c.candidate(id, "Acme"), pending: c.candidate(id, private+name)}
		c.want(http.StatusOK, "POST /api/candidates/"+h.published+"/approve")
		c.want(http.StatusOK, "POST /api/publish?task_id="+id)
		h.node = c.list("/api/kg/nodes", "uid")[0]
		held[name] = h
	}
	state := func(tenant string) []string {
		return append(s.projected(tenant), testbed.Value[[]string](t, s.DB, `
			select t::text from sluice.kg_task t where tenant = ?0 union all select t::text from sluice.kg_entity_candidate t where tenant = ?0
			union all select t::text from sluice.kg_entity_confirm t where tenant = ?0 union all select t::text from graph_node t where tenant = ?0
			union all select t::text from sluice.audit_log t where tenant = ?0 and action not like 'session%' order by 1`, tenant)...)
	}

	for _, pair := range [][2]string{{"south", "north"}, {"south", "default"}, {"default", "north"}} {
		c, theirs, before := tenants[pair[0]], held[pair[1]], state(pair[1])
		require.Contains(t, before, fmt.Sprintf(`company Acme {"of": "%s"}`, private+pair[1]))
		for _, row := range routes {
			if pair[0] != "default" && row.role != anybody && !forTenants(row.pattern) {
				assert.Equal(t, http.StatusForbidden, c.call(fill(row.pattern)).status, row.pattern)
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
					a := c.call(call[0], call[1])
					assert.NotContains(t, a.body, private+pair[1], call)
					if strings.Contains(pattern, "{id}") && forTenants(row.pattern) {
						assert.GreaterOrEqual(t, a.status, http.StatusBadRequest, call)
					}
					if a.status == http.StatusOK && forTenants(row.pattern) && !strings.Contains(call[0], "?") {
						assert.NotContains(t, a.body, theirs.task, call)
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
			a := c.call(call[0], call[1])
			assert.Contains(t, []int{http.StatusNotFound, http.StatusUnprocessableEntity}, a.status, call)
			assert.NotContains(t, a.body, private+pair[1], call)
		}
		assert.Equal(t, before, state(pair[1]), "%s has changed what is %s's", pair[0], pair[1])
	}
	assert.NotContains(t, tenants["default"].get("/api/audit?limit=1000").body, held["north"].task)

	s.Apply(0, `{kind: Dataset, name: nodes, spec: {table: graph_node, key: uid}}`, extractiontest.Serve(t, "tenants: [North]", extractiontest.Accept))
	preview := home.want(http.StatusOK, "POST /api/datasets/nodes/preview", `{"field": "name", "operator": "notNull"}`)
	assert.Equal(t, "1", preview.text("count"), "users' SQL is the default tenant's")
	tenants["north"].want(http.StatusCreated, "POST /api/kg/tasks", `{"extractor": "postings"}`)
	tenants["south"].call("POST /api/kg/tasks", `{"extractor": "postings"}`).is(http.StatusUnprocessableEntity, "no extractor")
	assert.Empty(t, tenants["south"].list("/api/kg/tasks?status=created", "id"))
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
