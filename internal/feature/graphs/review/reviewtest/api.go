// Package reviewtest takes extractions as far as their review, through the API or the console of a running Sluice.
package reviewtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

// NewOperator returns an operator of a site that has the extractor "postings".
func NewOperator(t *testing.T, more string, reply func(http.ResponseWriter, extractiontest.Order), env ...string) webtest.Caller {
	s := webtest.Serve(t, testbed.NewSite(t).With(append(env, extractiontest.Env)...), "up")
	s.Apply(0, extractiontest.Serve(t, more, reply))
	return s.As("operator")
}

// Callback posts a body as the extractor does, signed.
func Callback(c webtest.Caller, name, body string) webtest.Answer {
	c.T.Helper()
	return webtest.Caller{Site: c.Site, Header: extractiontest.Signed(extractiontest.Secret, time.Now(), body)}.Call("POST /api/callback/"+name, body)
}

// StatusBody is the body of a callback that tells a task's status.
func StatusBody(id, status string) string {
	return fmt.Sprintf(`{"external_task_id": "x%s", "status": %q}`, id, status)
}

// ResultsBody is the body of a callback that brings records. more is JSON to add to it.
func ResultsBody(id, more string, records ...string) string {
	return fmt.Sprintf(`{"records": [%s], "external_task_id": "x%s"%s}`, strings.Join(records, ",\n"), id, more)
}

// UntilTask waits for a task to have a status, and returns the task.
func UntilTask(c webtest.Caller, id, status string) (task webtest.Answer) {
	c.T.Helper()
	testbed.Until(c.T, "the task is "+status, func() bool {
		task = c.Get("/api/kg/tasks/" + id)
		return task.Text("status") == status
	})
	return task
}

// Started creates a task, starts it, and returns its id.
func Started(c webtest.Caller) string {
	c.T.Helper()
	id := c.Want(http.StatusCreated, "POST /api/kg/tasks", `{"extractor": "postings"}`).Text("id")
	c.Want(http.StatusOK, "POST /api/kg/tasks/"+id+"/start")
	return id
}

// Finished is Started, and the extractor says that it has finished.
func Finished(c webtest.Caller) string {
	c.T.Helper()
	id := Started(c)
	UntilTask(c, id, "running")
	Callback(c, "status", StatusBody(id, "finished")).Is(http.StatusOK, "")
	return id
}

// Reviewable takes records as far as their candidates.
func Reviewable(c webtest.Caller, records ...string) (id string) {
	c.T.Helper()
	id = Finished(c)
	Callback(c, "extract", ResultsBody(id, "", records...)).Is(http.StatusOK, "")
	c.Want(http.StatusOK, "POST /api/candidates/from-mentions", `{"task_id": "`+id+`"}`)
	return id
}

// Candidate returns the id of the candidate of a task that has a name.
func Candidate(c webtest.Caller, id, name string) string {
	c.T.Helper()
	page := c.Get("/api/candidates?task_id=" + id)
	return page.Column("id")[slices.Index(page.Column("name"), name)]
}

// Projected waits for the syncer, and returns the tenant's nodes and edges.
func Projected(c webtest.Caller, tenant string) []string {
	c.T.Helper()
	testbed.UntilSQL(c.T, c.DB, `select not exists (select from sluice.run where resource like 'graph/%' and end_datetime is null)`)
	return testbed.Value[[]string](c.T, c.DB, `
		select (code || ' ' || name || ' ' || properties) collate "C" from graph_node where tenant = ?0 union all
		select head.name || ' ' || edge.code || ' ' || tail.name
		from graph_edge edge join graph_node head on head.uid = from_uid join graph_node tail on tail.uid = to_uid where edge.tenant = ?0 order by 1`, tenant)
}
