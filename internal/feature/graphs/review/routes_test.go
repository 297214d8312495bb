package review_test

import (
	"encoding/json"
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

func approveAll(c webtest.Caller, id string) {
	c.T.Helper()
	c.Want(http.StatusOK, "POST /api/candidates/approve", `{"task_id": "`+id+`"}`)
}

func TestFromAnExtractorToTheGraph(t *testing.T) {
	t.Parallel()
	const odd = "C'); drop table graph_node; -- `\"?0 $1 \\"
	orders := make(chan extractiontest.Order, 1)
	c := reviewtest.NewOperator(t, "", func(w http.ResponseWriter, order extractiontest.Order) {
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
	assert.Equal(t, "x"+id, reviewtest.UntilTask(c, id, "running").Text("external_task_id"))
	c.Call("POST "+task+"/start").Is(http.StatusConflict, "is running")

	found := reviewtest.ResultsBody(id, "",
		entity("company", "ＡＣＭＥ　 corp", `, "properties": {"city": "Oslo", "staff": 9007199254740993}`),
		entity("company", "Acme Corp", `, "evidence": "Acme Corp hires"`),
		entity("company", " Acme Corp ", `, "properties": {"city": "Bergen"}, "evidence": {"page": 2}`),
		entity("company", "Acme Inc", `, "properties": {"city": "Rome", "o'd`+"`"+`d": true}`),
		entity("job", odd, ""), entity("job", "Spam", ""), entity("skill", "Go", ""), entity(odd, "x", ""),
		relation("company", "acme inc", "posts", "job", odd, ""), relation("company", "Acme Corp", "posts", "job", "spam", ""),
		relation("company", "Acme Corp", "posts", "skill", "Go", ""))
	reviewtest.Callback(c, "extract", found).Is(http.StatusConflict, "the task is running")
	c.Call("POST /api/candidates/from-mentions", ofTask).Is(http.StatusConflict, "not finished")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "finished")).Is(http.StatusOK, `"duplicate":false`)
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "finished")).Is(http.StatusOK, `"duplicate":true`)
	reviewtest.Callback(c, "extract", found).Is(http.StatusOK, `"records":11,"invalid":3`)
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
	assert.Empty(t, reviewtest.Projected(c, "default"))

	assert.Equal(t, impact.Text("edges"), c.Want(http.StatusOK, "POST /api/publish?task_id="+id).Text("edges"))
	graph := []string{"Acme Corp posts " + odd, "company Acme Corp {\"city\": \"Bergen\", \"o'd`d\": true, \"staff\": 9007199254740993}", "job " + odd + " {}"}
	assert.Equal(t, graph, reviewtest.Projected(c, "default"))
	assert.Equal(t, []string{"PUBLISHED SYNCED"}, confirms())
	c.Call("POST /api/candidates/"+corp+"/reject").Is(http.StatusConflict, "is published")
	node := c.Get("/api/kg/nodes/" + c.List("/api/kg/nodes?name=ACME", "uid")[0])
	assert.Equal(t, odd, webtest.Decode[[]webtest.Object](t, node.Text("neighbours"))[0].Text("name"))
	assert.Len(t, webtest.Decode[[]webtest.Object](t, node.Text("supports")), 2)

	testbed.Exec(t, c.DB, `delete from graph_node where code = 'job'; insert into graph_node values ('default', gen_random_uuid(), 'job', 'stray')`)
	c.Want(http.StatusAccepted, "POST /api/kg/rebuild")
	assert.Equal(t, graph, reviewtest.Projected(c, "default"))

	c.Call("POST /api/rollback?task_id="+id).Is(http.StatusOK, `"removed":2`)
	assert.Empty(t, reviewtest.Projected(c, "default"))
	assert.Equal(t, []string{"ROLLED_BACK SYNCED"}, confirms())
	c.Want(http.StatusOK, "POST /api/publish?task_id="+id)
	assert.Equal(t, graph, reviewtest.Projected(c, "default"))
	c.Want(http.StatusOK, "POST "+task+"/revoke")
	assert.Empty(t, reviewtest.Projected(c, "default"))
	assert.Empty(t, c.List("/api/candidates?task_id="+id, "id"))
	for _, route := range []string{"/api/publish?task_id=" + id, "/api/candidates/" + spam + "/approve", task + "/start"} {
		c.Call("POST "+route).Is(http.StatusConflict, "is revoked")
	}
	reviewtest.Callback(c, "extract", found).Is(http.StatusConflict, "is revoked")

	actions := c.List("/api/kg/audit", "action")
	slices.Reverse(actions)
	assert.Equal(t, strings.Fields(`kg_task.create kg_task.start kg_task.run callback_conflict callback_status callback_extract filtered_by_schema
		candidates.create review.accept review.merge review.reject review.accept publish sync rebuild sync rollback sync publish sync revoke sync
		callback_conflict`), slices.Compact(actions))
	assert.Equal(t, []string{"extractor/postings"}, c.List("/api/kg/audit?action=filtered_by_schema&task_id="+id, "actor"))
}

func TestWhatAnotherPublishedTaskSupportsStays(t *testing.T) {
	t.Parallel()
	c := reviewtest.NewOperator(t, "", extractiontest.Accept)
	first := reviewtest.Reviewable(c, entity("company", "Acme", `, "properties": {"a": 1, "b": 1}`), entity("skill", "Go", `, "properties": {"a": 1}`),
		entity("skill", "Rust", ""), entity("skill", "Zig", ""))
	second := reviewtest.Reviewable(c, entity("company", "ACME", `, "properties": {"b": 2}`), entity("job", "Coder", ""), entity("skill", "Rustlang", ""),
		relation("job", "Coder", "requires", "skill", "go", ""), relation("job", "Coder", "requires", "skill", "Rustlang", ""))
	merge := func() webtest.Answer {
		return c.Call("POST /api/candidates/"+reviewtest.Candidate(c, second, "Rustlang")+"/merge", `{"into": "`+reviewtest.Candidate(c, first, "Rust")+`"}`)
	}
	merge().Is(http.StatusConflict, "must be approved there first")
	approveAll(c, first)
	merge().Is(http.StatusOK, "")
	approveAll(c, second)
	c.Call("POST /api/publish?task_id="+second).Is(http.StatusConflict, "only the task "+first+" has approved it")

	c.Want(http.StatusOK, "POST /api/publish?task_id="+first)
	assert.Contains(t, reviewtest.Projected(c, "default"), `company Acme {"a": 1, "b": 1}`, "what is merely confirmed stays out")
	c.Call("POST /api/publish?task_id="+second).Is(http.StatusOK, `"nodes":{"added":1,"updated":1,"removed":0,"unchanged":1}`)
	assert.Contains(t, reviewtest.Projected(c, "default"), `company Acme {"a": 1, "b": 2}`)

	c.Want(http.StatusOK, "POST /api/kg/tasks/"+first+"/revoke")
	assert.Equal(t, []string{"Coder requires Go", "Coder requires Rust", `company ACME {"b": 2}`, "job Coder {}", "skill Go {}", "skill Rust {}"}, reviewtest.Projected(c, "default"))
	c.Want(http.StatusOK, "POST /api/rollback?task_id="+second)
	assert.Empty(t, reviewtest.Projected(c, "default"))
}

func TestACallerOfTheAPICanSayWhatItHasSeen(t *testing.T) {
	t.Parallel()
	c := reviewtest.NewOperator(t, "", extractiontest.Accept)
	task := reviewtest.Reviewable(c, extractiontest.Entity("job", "Cook", ""), extractiontest.Entity("job", "Welder", ""))
	cook, welder := reviewtest.Candidate(c, task, "Cook"), reviewtest.Candidate(c, task, "Welder")

	c.Want(http.StatusOK, "POST /api/candidates/"+cook+"/reject?revision=0")
	c.Want(http.StatusConflict, "POST /api/candidates/"+cook+"/approve?revision=0")
	c.Want(http.StatusConflict, "POST /api/candidates/"+cook+"/merge?revision=0", `{"into": "`+welder+`"}`)
	c.Want(http.StatusConflict, "POST /api/candidates/approve", `{"ids": ["`+cook+`"], "revision": 0}`)
	assert.Contains(t, c.Want(http.StatusOK, "POST /api/candidates/"+cook+"/approve").Body, `"revision":2`)

	var preview struct{ Digest string }
	require.NoError(t, json.Unmarshal([]byte(c.Want(http.StatusOK, "POST /api/publish?dry_run=true&task_id="+task).Body), &preview))
	approveAll(c, task)
	c.Want(http.StatusConflict, "POST /api/publish?task_id="+task+"&digest="+preview.Digest)
	c.Want(http.StatusOK, "POST /api/candidates/"+welder+"/reopen?revision=3")
	c.Want(http.StatusOK, "POST /api/publish?task_id="+task+"&digest="+preview.Digest)
}
