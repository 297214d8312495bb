package review_test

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

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/feature/graphs/review/reviewtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func mentions(c webtest.Caller) int {
	return testbed.Value[int](c.T, c.DB, `select (select count(*) from sluice.kg_entity_mention) + (select count(*) from sluice.kg_relation_mention)`)
}

func TestTwentyCopiesOfACallbackStoreItOnce(t *testing.T) {
	t.Parallel()
	c := reviewtest.NewOperator(t, "", extractiontest.Accept)
	id, records := reviewtest.Finished(c), make([]string, 500)
	for i := range records {
		records[i] = entity("job", fmt.Sprint("job ", i), `, "properties": {"a": 1, "b": 2}`)
	}
	var senders sync.WaitGroup
	var firsts atomic.Int32
	for range 20 {
		senders.Go(func() {
			if a := reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, "", records...)); assert.Equal(t, http.StatusOK, a.Status) && a.Text("duplicate") == "false" {
				firsts.Add(1)
			}
		})
	}
	senders.Wait()
	records[0], records[1] = records[1], `{"properties":{"b":2,"a":1},"name":"job 0","code":"job","kind":"entity"}`
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, "", records...)).Is(http.StatusOK, `"duplicate":true`)
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, "", records[1:]...)).Is(http.StatusConflict, "with other records")

	assert.EqualValues(t, 1, firsts.Load())
	assert.Equal(t, 500, mentions(c))
	assert.Equal(t, []string{"the result: 500 mentions"}, c.List("/api/kg/audit?action=callback_extract", "detail"))
}

func TestABadCallbackIsRefusedByItsCauseAndStoresNothing(t *testing.T) {
	t.Parallel()
	c := reviewtest.NewOperator(t, "", extractiontest.Accept, "SLUICE_SECRET_OTHER=whsec_b3RoZXIgb3RoZXI=")
	c.Apply(0, `{kind: Extractor, name: other, spec: {url: "${secret:OTHER_URL}", secret: "${secret:OTHER}", entityCodes: [job]}}`)
	id, good := reviewtest.Finished(c), entity("job", "Welder", "")
	body, logged := reviewtest.ResultsBody(id, "", good), len(c.List("/api/kg/audit", "id"))
	signed := func(header http.Header) webtest.Answer {
		return webtest.Caller{Site: c.Site, Header: header}.Call("POST /api/callback/extract", body)
	}

	signed(c.Header).Is(http.StatusUnauthorized, "webhook-id is missing")
	signed(extractiontest.Signed("whsec_d3Jvbmc=", time.Now(), body)).Is(http.StatusUnauthorized, "signature is wrong")
	signed(extractiontest.Signed(extractiontest.Secret, time.Now(), body+" ")).Is(http.StatusUnauthorized, "signature is wrong")
	for _, off := range []time.Duration{-6 * time.Minute, 6 * time.Minute} {
		signed(extractiontest.Signed(extractiontest.Secret, time.Now().Add(off), body)).Is(http.StatusUnauthorized, "stale")
	}
	signed(extractiontest.Signed("whsec_b3RoZXIgb3RoZXI=", time.Now(), body)).Is(http.StatusNotFound, "task is unknown")
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody("nobody", "", good)).Is(http.StatusNotFound, "task is unknown")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "done")).Is(http.StatusUnprocessableEntity, "running, finished or failed")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "failed")).Is(http.StatusConflict, "the task is finished")
	webtest.Caller{Site: c.Site, Header: extractiontest.Signed(extractiontest.Secret, time.Now(), "")}.
		Send("POST /api/callback/status", io.MultiReader(strings.NewReader(strings.Repeat(" ", 1<<20+1)))).Is(http.StatusRequestEntityTooLarge, "limit of 1 MiB")
	webtest.Caller{Site: c.Site, Header: extractiontest.Signed(extractiontest.Secret, time.Now(), "")}.
		Send("POST /api/callback/extract", io.MultiReader(strings.NewReader(strings.Repeat(" ", 64<<20+1)))).Is(http.StatusRequestEntityTooLarge, "limit of 64 MiB")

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
		reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, "", good, record)).Is(http.StatusUnprocessableEntity, "records[1]: "+cause)
	}
	for body, cause := range map[string]string{
		`[]`: "must be a JSON object", `{"records": {}}`: "records must be a list", `{"records": []}`: "external_task_id is missing",
		reviewtest.StatusBody(id, "x"): "records is missing", `{"external_task_id": 7}`: "external_task_id must be a string",
		reviewtest.ResultsBody(id, `, "part": -1`): "part must be from 0", reviewtest.ResultsBody(id, `, "last": false`): "part must say", reviewtest.ResultsBody(id, `, "records": []`): "twice",
	} {
		reviewtest.Callback(c, "extract", body).Is(http.StatusUnprocessableEntity, cause)
	}
	for _, body := range []string{"", body[:40], body[:len(body)-1], body + "}", "records=1"} {
		reviewtest.Callback(c, "extract", body).Is(http.StatusBadRequest, "not JSON")
	}
	assert.Zero(t, mentions(c))
	assert.Len(t, c.List("/api/kg/audit", "id"), logged)
	reviewtest.Callback(c, "extract", body).Is(http.StatusOK, `"complete":true`)
}

func TestResultsComeInPartsInAnyOrder(t *testing.T) {
	t.Parallel()
	c := reviewtest.NewOperator(t, "", extractiontest.Accept)
	id := reviewtest.Finished(c)
	part := func(number int, last bool, name string) webtest.Answer {
		return reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, fmt.Sprintf(`, "part": %d, "last": %t`, number, last), entity("job", name, "")))
	}
	group := func() webtest.Answer { return c.Call("POST /api/candidates/from-mentions", `{"task_id": "`+id+`"}`) }

	part(2, false, "b").Is(http.StatusOK, `"complete":false`)
	group().Is(http.StatusConflict, "waits for part 1, the last part")
	part(1, true, "a").Is(http.StatusConflict, "cannot be the last")
	part(2, true, "b").Is(http.StatusConflict, "last was false")
	part(2, false, "other").Is(http.StatusConflict, "other records")
	part(3, true, "c").Is(http.StatusOK, `"complete":false`)
	part(4, false, "d").Is(http.StatusConflict, "part 3 was the last")
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, "", entity("job", "a", ""))).Is(http.StatusConflict, "either whole or in parts")
	part(1, false, "a").Is(http.StatusOK, `"complete":true`)
	assert.Equal(t, []string{"a", "b", "c"}, group().Column("name"))
	part(0, false, "z").Is(http.StatusConflict, "too late")
	part(3, true, "c").Is(http.StatusOK, `"duplicate":true`)
	assert.Equal(t, []string{"a", "b", "c"}, c.List("/api/kg/tasks/"+id+"/mentions", "name"))

	id = reviewtest.Finished(c)
	part(0, true, "only").Is(http.StatusOK, `"complete":true`)
}

func TestACallbackThatOutrunsTheAnswerIsToldToRetry(t *testing.T) {
	t.Parallel()
	asked, release := make(chan extractiontest.Order, 1), make(chan struct{})
	c := reviewtest.NewOperator(t, "", func(w http.ResponseWriter, order extractiontest.Order) {
		asked <- order
		<-release
		extractiontest.Accept(w, order)
	}, "SLUICE_PUBLIC_URL=https://sluice.example.com/")
	id := reviewtest.Started(c)
	assert.Equal(t, "https://sluice.example.com/api/callback", testbed.Receive(t, asked).CallbackURL)
	early, again := reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "finished")), c.Call("POST /api/kg/tasks/"+id+"/start")
	close(release)

	assert.Equal(t, "1", early.Is(http.StatusServiceUnavailable, "retry").Header.Get("Retry-After"))
	again.Is(http.StatusConflict, "waits for the extractor's answer")
	reviewtest.UntilTask(c, id, "running")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "finished")).Is(http.StatusOK, "")
}

func TestATaskFailsByItsCauseAndCanBeStartedAgain(t *testing.T) {
	t.Parallel()
	answers := make(chan func(http.ResponseWriter, extractiontest.Order), 2)
	c := reviewtest.NewOperator(t, "timeout: 3s", func(w http.ResponseWriter, order extractiontest.Order) { (<-answers)(w, order) })
	say := func(status int, body string) func(http.ResponseWriter, extractiontest.Order) {
		return func(w http.ResponseWriter, _ extractiontest.Order) { w.WriteHeader(status); fmt.Fprint(w, body) }
	}
	answers <- say(http.StatusBadRequest, "no such corpus")
	id := reviewtest.Started(c)
	again := func(next ...func(http.ResponseWriter, extractiontest.Order)) {
		for _, reply := range next {
			answers <- reply
		}
		c.Want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	}
	assert.Contains(t, reviewtest.UntilTask(c, id, "failed").Text("error"), "HTTP 400 no such corpus")
	assert.NotContains(t, c.Get("/api/tasks").Body, "no such corpus", "what an extractor says is the tenant's")

	again(say(http.StatusOK, `{"external_task_id": 7}`))
	assert.Contains(t, reviewtest.UntilTask(c, id, "failed").Text("error"), "answer is not")

	again(say(http.StatusBadGateway, ""), extractiontest.Accept)
	assert.Contains(t, reviewtest.UntilTask(c, id, "failed").Text("error"), "no word")
	assert.Equal(t, "x"+id, c.Get("/api/kg/tasks/"+id).Text("external_task_id"), "a passing failure is tried again")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "finished")).Is(http.StatusConflict, "the task is failed")

	c.Apply(0, strings.Replace(c.Run(0, "get", "extractor/postings").Stdout, "3s", "1h", 1))
	again(extractiontest.Accept)
	deadline := reviewtest.UntilTask(c, id, "running").Text("deadline")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "running")).Is(http.StatusOK, "")
	assert.NotEqual(t, deadline, c.Get("/api/kg/tasks/"+id).Text("deadline"))
	reviewtest.Callback(c, "status", `{"external_task_id": "x`+id+`", "status": "failed", "error": "out of memory"}`).Is(http.StatusOK, "")
	assert.Equal(t, "the extractor has failed: out of memory", reviewtest.UntilTask(c, id, "failed").Text("error"))

	answers <- say(http.StatusOK, `{"external_task_id": "x`+id+`"}`)
	assert.Contains(t, reviewtest.UntilTask(c, reviewtest.Started(c), "failed").Text("error"), "given to another task")
}

func TestATaskWhoseResultsAreOverdueCanBeStartedAgain(t *testing.T) {
	t.Parallel()
	c := reviewtest.NewOperator(t, "", extractiontest.Accept)
	id := reviewtest.Finished(c)
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, `, "part": 1`, extractiontest.Entity("job", "Old", ""))).Is(http.StatusOK, "")
	c.Call("POST /api/kg/tasks/"+id+"/start").Is(http.StatusConflict, "overdue")

	testbed.Exec(t, c.DB, `update sluice.kg_task set results_deadline = now() - interval '1 second'`)
	c.Want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	reviewtest.UntilTask(c, id, "running")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "finished")).Is(http.StatusOK, "")
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, `, "part": 1, "last": true`, extractiontest.Entity("job", "New", ""))).Is(http.StatusOK, `"complete":true`)
	assert.Equal(t, []string{"New"}, testbed.Value[[]string](t, c.DB, `select name from sluice.kg_entity_mention`))
	assert.Equal(t, 1, testbed.Value[int](t, c.DB, `select mentions from sluice.kg_task`))

	testbed.Exec(t, c.DB, `update sluice.kg_task set results_deadline = now() - interval '1 second'`)
	c.Call("POST /api/kg/tasks/"+id+"/start").Is(http.StatusConflict, "is finished")
}

func TestACommandStartsATaskAndWaitsForItsResults(t *testing.T) {
	t.Parallel()
	orders := make(chan extractiontest.Order, 1)
	c := reviewtest.NewOperator(t, "", func(w http.ResponseWriter, order extractiontest.Order) {
		extractiontest.Accept(w, order)
		orders <- order
	})
	assert.Contains(t, c.Run(2, "kg", "extract", "postings", "--input", "{").Stderr, "--input is not JSON")
	for status, exit := range map[string]int{"finished": 0, "failed": 1} {
		command := c.Start("kg", "extract", "postings", "--input", `[1]`, "--entity-codes", "job")
		order := testbed.Receive(t, orders)
		assert.JSONEq(t, `[1]`, string(order.Input))
		reviewtest.UntilTask(c, order.ID, "running")
		reviewtest.Callback(c, "status", reviewtest.StatusBody(order.ID, status)).Is(http.StatusOK, "")
		if exit == 0 {
			reviewtest.Callback(c, "extract", reviewtest.ResultsBody(order.ID, "", extractiontest.Entity("job", "Cook", ""), extractiontest.Entity("skill", "Soup", ""))).Is(http.StatusOK, "")
		}
		result := command.Wait()
		assert.Equal(t, exit, result.Status, result.Stderr)
		assert.Contains(t, result.Stdout, []string{"1 active, 1 outside the schema", "the extractor has failed"}[exit])
	}
}

func TestLetterCaseIsIgnoredBeyondASCII(t *testing.T) {
	t.Parallel()
	s := webtest.Serve(t, testbed.NewSite(t).With(extractiontest.Env), "up")
	s.Apply(0, strings.Replace(extractiontest.Serve(t, "", extractiontest.Accept), "postings", "Übersetzer", 1))
	c := s.As("operator")
	id := c.Want(http.StatusCreated, "POST /api/kg/tasks", `{"extractor": "übersetzer"}`).Text("id")
	c.Want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	reviewtest.UntilTask(c, id, "running")
	reviewtest.Callback(c, "status", reviewtest.StatusBody(id, "finished")).Is(http.StatusOK, "")
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, "", entity("company", "Électricité", ""), entity("job", "Сварщик?", ""),
		relation("company", "Électricité", "posts", "job", "Сварщик?", ""))).Is(http.StatusOK, "")
	c.Want(http.StatusOK, "POST /api/candidates/from-mentions", `{"task_id": "`+id+`"}`)
	approveAll(c, id)
	c.Want(http.StatusOK, "POST /api/publish?task_id="+id)

	for part, codes := range map[string]string{"éLECTRICITÉ": "company posts", "сВАРЩИК?": "job posts", "té Св": ""} {
		found := c.List("/api/candidates?task_id="+id+"&name="+url.QueryEscape(part), "code")
		assert.Equal(t, codes, strings.Join(found, " "), part)
		assert.Equal(t, strings.TrimSuffix(codes, " posts"), strings.Join(c.List("/api/kg/nodes?name="+url.QueryEscape(part), "code"), " "), part)
	}
}

func TestCandidatesExistFromTheirMakingUntilARevoke(t *testing.T) {
	t.Parallel()
	c := reviewtest.NewOperator(t, "", extractiontest.Accept)
	id := reviewtest.Finished(c)
	ofTask := `{"task_id": "` + id + `"}`
	reviewtest.Callback(c, "extract", reviewtest.ResultsBody(id, "", entity("job", "Cook", ""), entity("job", "Welder", ""))).Is(http.StatusOK, "")
	c.Call("POST /api/candidates/approve", ofTask).Is(http.StatusConflict, "has no candidates yet")
	c.Call("POST /api/publish?task_id="+id).Is(http.StatusConflict, "has no candidates yet")

	ids := c.Want(http.StatusOK, "POST /api/candidates/from-mentions", ofTask).Column("id")
	c.Want(http.StatusOK, "POST /api/candidates/"+ids[0]+"/approve")
	c.Call("GET /api/candidates/"+ids[1]).Is(http.StatusOK, `"status":"pending"`)
	c.Want(http.StatusOK, "POST /api/kg/tasks/"+id+"/revoke")
	for _, candidate := range ids {
		c.Call("GET /api/candidates/"+candidate).Is(http.StatusNotFound, "no candidate")
	}
}
