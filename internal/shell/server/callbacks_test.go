package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
)

var entity, relation = extractiontest.Entity, extractiontest.Relation

// graphSite returns an operator of a site that has the extractor "postings".
func graphSite(t *testing.T, more string, answer func(http.ResponseWriter, extractiontest.Order), env ...string) caller {
	s := serve(t, testbed.NewSite(t).With(append(env, extractiontest.Env)...), "up")
	s.Apply(0, extractiontest.Serve(t, more, answer))
	return s.as("operator")
}

func (s *site) callback(name, body string) answer {
	s.t.Helper()
	return caller{s, extractiontest.Signed(extractiontest.Secret, time.Now(), body)}.call("POST /api/callback/"+name, body)
}

func (a answer) is(status int, says string) answer {
	a.t.Helper()
	require.Equal(a.t, status, a.status, a.body)
	if status >= 400 {
		assert.Contains(a.t, a.text("detail"), says)
	} else {
		assert.Contains(a.t, a.body, says)
	}
	return a
}

func word(id, status string) string {
	return fmt.Sprintf(`{"external_task_id": "x%s", "status": %q}`, id, status)
}

func results(id, more string, records ...string) string {
	return fmt.Sprintf(`{"records": [%s], "external_task_id": "x%s"%s}`, strings.Join(records, ",\n"), id, more)
}

func (c caller) untilTask(id, status string) (task answer) {
	c.t.Helper()
	testbed.Until(c.t, "the task is "+status, func() bool {
		task = c.get("/api/kg/tasks/" + id)
		return task.text("status") == status
	})
	return task
}

func (c caller) started() string {
	c.t.Helper()
	id := c.want(http.StatusCreated, "POST /api/kg/tasks", `{"extractor": "postings"}`).text("id")
	c.want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	return id
}

func (c caller) finished() string {
	c.t.Helper()
	id := c.started()
	c.untilTask(id, "running")
	c.callback("status", word(id, "finished")).is(http.StatusOK, "")
	return id
}

func (s *site) mentions() int {
	return testbed.Value[int](s.t, s.DB, `select (select count(*) from sluice.kg_entity_mention) + (select count(*) from sluice.kg_relation_mention)`)
}

func TestTwentyCopiesOfACallbackStoreItOnce(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept)
	id, records := c.finished(), make([]string, 500)
	for i := range records {
		records[i] = entity("job", fmt.Sprint("job ", i), `, "properties": {"a": 1, "b": 2}`)
	}
	var senders sync.WaitGroup
	var firsts atomic.Int32
	for range 20 {
		senders.Go(func() {
			if a := c.callback("extract", results(id, "", records...)); assert.Equal(t, http.StatusOK, a.status) && a.text("duplicate") == "false" {
				firsts.Add(1)
			}
		})
	}
	senders.Wait()
	records[0], records[1] = records[1], `{"properties":{"b":2,"a":1},"name":"job 0","code":"job","kind":"entity"}`
	c.callback("extract", results(id, "", records...)).is(http.StatusOK, `"duplicate":true`)
	c.callback("extract", results(id, "", records[1:]...)).is(http.StatusConflict, "with other records")

	assert.EqualValues(t, 1, firsts.Load())
	assert.Equal(t, 500, c.mentions())
	assert.Equal(t, []string{"the result: 500 mentions"}, c.list("/api/kg/audit?action=callback_extract", "detail"))
}

func TestABadCallbackIsRefusedByItsCauseAndStoresNothing(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept, "SLUICE_SECRET_OTHER=whsec_b3RoZXIgb3RoZXI=")
	c.Apply(0, `{kind: Extractor, name: other, spec: {url: "${secret:OTHER_URL}", secret: "${secret:OTHER}", entityCodes: [job]}}`)
	id, good := c.finished(), entity("job", "Welder", "")
	body, logged := results(id, "", good), len(c.list("/api/kg/audit", "id"))
	signed := func(header http.Header) answer {
		return caller{c.site, header}.call("POST /api/callback/extract", body)
	}

	signed(c.header).is(http.StatusUnauthorized, "webhook-id is missing")
	signed(extractiontest.Signed("whsec_d3Jvbmc=", time.Now(), body)).is(http.StatusUnauthorized, "signature is wrong")
	signed(extractiontest.Signed(extractiontest.Secret, time.Now(), body+" ")).is(http.StatusUnauthorized, "signature is wrong")
	for _, off := range []time.Duration{-6 * time.Minute, 6 * time.Minute} {
		signed(extractiontest.Signed(extractiontest.Secret, time.Now().Add(off), body)).is(http.StatusUnauthorized, "stale")
	}
	signed(extractiontest.Signed("whsec_b3RoZXIgb3RoZXI=", time.Now(), body)).is(http.StatusNotFound, "task is unknown")
	c.callback("extract", results("nobody", "", good)).is(http.StatusNotFound, "task is unknown")
	c.callback("status", word(id, "done")).is(http.StatusUnprocessableEntity, "running, finished or failed")
	c.callback("status", word(id, "failed")).is(http.StatusConflict, "the task is finished")
	caller{c.site, extractiontest.Signed(extractiontest.Secret, time.Now(), "")}.
		send("POST /api/callback/status", io.MultiReader(strings.NewReader(strings.Repeat(" ", 1<<20+1)))).is(http.StatusRequestEntityTooLarge, "limit of 1 MiB")
	caller{c.site, extractiontest.Signed(extractiontest.Secret, time.Now(), "")}.
		send("POST /api/callback/extract", io.MultiReader(strings.NewReader(strings.Repeat(" ", 64<<20+1)))).is(http.StatusRequestEntityTooLarge, "limit of 64 MiB")

	for record, cause := range map[string]string{
		`7`:                                                                    "it must be an object",
		`null`:                                                                 `kind is ""`,
		`{"kind": "node", "code": "job"}`:                                      `kind is "node"`,
		`{"kind": "entity", "name": "x"}`:                                      "code is missing",
		`{"kind": "entity", "name": 7}`:                                        "name must be a string",
		`{"kind": "relation", "code": "x"}`:                                    "from is missing",
		entity("job", " \u200b", ""):                                           "name is missing or empty",
		entity("job", "a\x00", ""):                                             "name holds a NUL",
		`{"kind": "entity", "name": "` + "\xff" + `"}`:                         "it is not UTF-8",
		relation("job", "a", "x", "", "b", ""):                                 "to.code is missing",
		entity("job", strings.Repeat("长", 1001), ""):                           "name is over the limit of 1000",
		entity("job", "a", `, "propertes": {}`):                                `unknown field "propertes"`,
		entity("job", "a", `, "properties": []`):                               "properties must be an object",
		entity("job", "a", `, "properties": {"a\u0000": 1}`):                   "properties holds a NUL",
		entity("job", "a", `, "properties": {"a": 1e999999}`):                  "properties holds a number",
		entity("job", "a", `, "evidence": "`+strings.Repeat("e", 256<<10)+`"`): "it is over the limit of 256 KiB",
		entity("job", "a", `, "evidence": `+strings.Repeat("[", 40)+strings.Repeat("]", 40)): "evidence is nested",
	} {
		c.callback("extract", results(id, "", good, record)).is(http.StatusUnprocessableEntity, "records[1]: "+cause)
	}
	for body, cause := range map[string]string{
		`[]`: "must be a JSON object", `{"records": {}}`: "records must be a list", `{"records": []}`: "external_task_id is missing",
		word(id, "x"): "records is missing", `{"external_task_id": 7}`: "external_task_id must be a string",
		results(id, `, "part": -1`): "part must be from 0", results(id, `, "last": false`): "part must say", results(id, `, "records": []`): "twice",
	} {
		c.callback("extract", body).is(http.StatusUnprocessableEntity, cause)
	}
	for _, body := range []string{"", body[:40], body[:len(body)-1], body + "}", "records=1"} {
		c.callback("extract", body).is(http.StatusBadRequest, "not JSON")
	}
	assert.Zero(t, c.mentions())
	assert.Len(t, c.list("/api/kg/audit", "id"), logged)
	c.callback("extract", body).is(http.StatusOK, `"complete":true`)
}

func TestResultsComeInPartsInAnyOrder(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept)
	id := c.finished()
	part := func(number int, last bool, name string) answer {
		return c.callback("extract", results(id, fmt.Sprintf(`, "part": %d, "last": %t`, number, last), entity("job", name, "")))
	}
	group := func() answer { return c.call("POST /api/candidates/from-mentions", `{"task_id": "`+id+`"}`) }

	part(2, false, "b").is(http.StatusOK, `"complete":false`)
	group().is(http.StatusConflict, "waits for part 1, the last part")
	part(1, true, "a").is(http.StatusConflict, "cannot be the last")
	part(2, true, "b").is(http.StatusConflict, "last was false")
	part(2, false, "other").is(http.StatusConflict, "other records")
	part(3, true, "c").is(http.StatusOK, `"complete":false`)
	part(4, false, "d").is(http.StatusConflict, "part 3 was the last")
	c.callback("extract", results(id, "", entity("job", "a", ""))).is(http.StatusConflict, "either whole or in parts")
	part(1, false, "a").is(http.StatusOK, `"complete":true`)
	assert.Equal(t, []string{"a", "b", "c"}, group().column("name"))
	part(0, false, "z").is(http.StatusConflict, "too late")
	part(3, true, "c").is(http.StatusOK, `"duplicate":true`)
	assert.Equal(t, []string{"a", "b", "c"}, c.list("/api/kg/tasks/"+id+"/mentions", "name"))

	id = c.finished()
	part(0, true, "only").is(http.StatusOK, `"complete":true`)
}

func TestACallbackThatOutrunsTheAnswerIsToldToRetry(t *testing.T) {
	t.Parallel()
	asked, release := make(chan extractiontest.Order, 1), make(chan struct{})
	c := graphSite(t, "", func(w http.ResponseWriter, order extractiontest.Order) {
		asked <- order
		<-release
		extractiontest.Accept(w, order)
	}, "SLUICE_PUBLIC_URL=https://sluice.example.com/")
	id := c.started()
	assert.Equal(t, "https://sluice.example.com/api/callback", testbed.Receive(t, asked).CallbackURL)
	early, again := c.callback("status", word(id, "finished")), c.call("POST /api/kg/tasks/"+id+"/start")
	close(release)

	assert.Equal(t, "1", early.is(http.StatusServiceUnavailable, "retry").header.Get("Retry-After"))
	again.is(http.StatusConflict, "waits for the extractor's answer")
	c.untilTask(id, "running")
	c.callback("status", word(id, "finished")).is(http.StatusOK, "")
}

func TestATaskFailsByItsCauseAndCanBeStartedAgain(t *testing.T) {
	t.Parallel()
	answers := make(chan func(http.ResponseWriter, extractiontest.Order), 2)
	c := graphSite(t, "timeout: 3s", func(w http.ResponseWriter, order extractiontest.Order) { (<-answers)(w, order) })
	say := func(status int, body string) func(http.ResponseWriter, extractiontest.Order) {
		return func(w http.ResponseWriter, _ extractiontest.Order) { w.WriteHeader(status); fmt.Fprint(w, body) }
	}
	answers <- say(http.StatusBadRequest, "no such corpus")
	id := c.started()
	again := func(next ...func(http.ResponseWriter, extractiontest.Order)) {
		for _, answer := range next {
			answers <- answer
		}
		c.want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	}
	assert.Contains(t, c.untilTask(id, "failed").text("error"), "HTTP 400 no such corpus")
	assert.NotContains(t, c.get("/api/tasks").body, "no such corpus", "what an extractor says is the tenant's")

	again(say(http.StatusOK, `{"external_task_id": 7}`))
	assert.Contains(t, c.untilTask(id, "failed").text("error"), "answer is not")

	again(say(http.StatusBadGateway, ""), extractiontest.Accept)
	assert.Contains(t, c.untilTask(id, "failed").text("error"), "no word")
	assert.Equal(t, "x"+id, c.get("/api/kg/tasks/"+id).text("external_task_id"), "a passing failure is tried again")
	c.callback("status", word(id, "finished")).is(http.StatusConflict, "the task is failed")

	c.Apply(0, strings.Replace(c.Run(0, "get", "extractor/postings").Stdout, "3s", "1h", 1))
	again(extractiontest.Accept)
	deadline := c.untilTask(id, "running").text("deadline")
	c.callback("status", word(id, "running")).is(http.StatusOK, "")
	assert.NotEqual(t, deadline, c.get("/api/kg/tasks/"+id).text("deadline"))
	c.callback("status", `{"external_task_id": "x`+id+`", "status": "failed", "error": "out of memory"}`).is(http.StatusOK, "")
	assert.Equal(t, "the extractor has failed: out of memory", c.untilTask(id, "failed").text("error"))

	answers <- say(http.StatusOK, `{"external_task_id": "x`+id+`"}`)
	assert.Contains(t, c.untilTask(c.started(), "failed").text("error"), "given to another task")
}

func TestATaskWhoseResultsAreOverdueCanBeStartedAgain(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept)
	id := c.finished()
	c.callback("extract", results(id, `, "part": 1`, extractiontest.Entity("job", "Old", ""))).is(http.StatusOK, "")
	c.call("POST /api/kg/tasks/"+id+"/start").is(http.StatusConflict, "overdue")

	testbed.Exec(t, c.DB, `update sluice.kg_task set results_deadline = now() - interval '1 second'`)
	c.want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	c.untilTask(id, "running")
	c.callback("status", word(id, "finished")).is(http.StatusOK, "")
	c.callback("extract", results(id, `, "part": 1, "last": true`, extractiontest.Entity("job", "New", ""))).is(http.StatusOK, `"complete":true`)
	assert.Equal(t, []string{"New"}, testbed.Value[[]string](t, c.DB, `select name from sluice.kg_entity_mention`))
	assert.Equal(t, 1, testbed.Value[int](t, c.DB, `select mentions from sluice.kg_task`))

	testbed.Exec(t, c.DB, `update sluice.kg_task set results_deadline = now() - interval '1 second'`)
	c.call("POST /api/kg/tasks/"+id+"/start").is(http.StatusConflict, "is finished")
}

func TestACommandStartsATaskAndWaitsForItsResults(t *testing.T) {
	t.Parallel()
	orders := make(chan extractiontest.Order, 1)
	c := graphSite(t, "", func(w http.ResponseWriter, order extractiontest.Order) {
		extractiontest.Accept(w, order)
		orders <- order
	})
	assert.Contains(t, c.Run(2, "kg", "extract", "postings", "--input", "{").Stderr, "--input is not JSON")
	for status, exit := range map[string]int{"finished": 0, "failed": 1} {
		command := c.Start("kg", "extract", "postings", "--input", `[1]`, "--entity-codes", "job")
		order := testbed.Receive(t, orders)
		assert.JSONEq(t, `[1]`, string(order.Input))
		c.untilTask(order.ID, "running")
		c.callback("status", word(order.ID, status)).is(http.StatusOK, "")
		if exit == 0 {
			c.callback("extract", results(order.ID, "", extractiontest.Entity("job", "Cook", ""), extractiontest.Entity("skill", "Soup", ""))).is(http.StatusOK, "")
		}
		result := command.Wait()
		assert.Equal(t, exit, result.Status, result.Stderr)
		assert.Contains(t, result.Stdout, []string{"1 active, 1 outside the schema", "the extractor has failed"}[exit])
	}
}

func TestLetterCaseIsIgnoredBeyondASCII(t *testing.T) {
	t.Parallel()
	s := serve(t, testbed.NewSite(t).With(extractiontest.Env), "up")
	s.Apply(0, strings.Replace(extractiontest.Serve(t, "", extractiontest.Accept), "postings", "Übersetzer", 1))
	c := s.as("operator")
	id := c.want(http.StatusCreated, "POST /api/kg/tasks", `{"extractor": "übersetzer"}`).text("id")
	c.want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	c.untilTask(id, "running")
	c.callback("status", word(id, "finished")).is(http.StatusOK, "")
	c.callback("extract", results(id, "", entity("company", "Électricité", ""), entity("job", "Сварщик?", ""),
		relation("company", "Électricité", "posts", "job", "Сварщик?", ""))).is(http.StatusOK, "")
	c.want(http.StatusOK, "POST /api/candidates/from-mentions", `{"task_id": "`+id+`"}`)
	c.approveAll(id)
	c.want(http.StatusOK, "POST /api/publish?task_id="+id)

	for part, codes := range map[string]string{"éLECTRICITÉ": "company posts", "сВАРЩИК?": "job posts", "té Св": ""} {
		found := c.list("/api/candidates?task_id="+id+"&name="+url.QueryEscape(part), "code")
		assert.Equal(t, codes, strings.Join(found, " "), part)
		assert.Equal(t, strings.TrimSuffix(codes, " posts"), strings.Join(c.list("/api/kg/nodes?name="+url.QueryEscape(part), "code"), " "), part)
	}
}

func TestCandidatesExistFromTheirMakingUntilARevoke(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept)
	id := c.finished()
	ofTask := `{"task_id": "` + id + `"}`
	c.callback("extract", results(id, "", entity("job", "Cook", ""), entity("job", "Welder", ""))).is(http.StatusOK, "")
	c.call("POST /api/candidates/approve", ofTask).is(http.StatusConflict, "has no candidates yet")
	c.call("POST /api/publish?task_id="+id).is(http.StatusConflict, "has no candidates yet")

	ids := c.want(http.StatusOK, "POST /api/candidates/from-mentions", ofTask).column("id")
	c.want(http.StatusOK, "POST /api/candidates/"+ids[0]+"/approve")
	c.call("GET /api/candidates/"+ids[1]).is(http.StatusOK, `"status":"pending"`)
	c.want(http.StatusOK, "POST /api/kg/tasks/"+id+"/revoke")
	for _, candidate := range ids {
		c.call("GET /api/candidates/"+candidate).is(http.StatusNotFound, "no candidate")
	}
}
