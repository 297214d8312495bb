package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
)

// The site's processes are Sluice, and the extractor runs in the test.
func TestMain(m *testing.M) { testbed.MainOf(m, func() { sluice.Main(sluice.Options{}) }) }

func newExtractor(t *testing.T) extractor {
	signer, err := webhooks.NewWebhook(extractiontest.Secret)
	require.NoError(t, err)
	t.Cleanup(client.CloseIdleConnections)
	return extractor{signer: signer}
}

func TestFromJobsToAGraph(t *testing.T) {
	site := testbed.NewSite(t).With(extractiontest.Env)
	testbed.Exec(t, site.DB, `insert into job (id, name, company_name, location_name, skill_tag, uri, publish_datetime) values
		('a', 'Welder', 'O''Neil', 'Oslo', 'TIG, MIG,', '', now()), ('b', 'Welder', '青禾', null, 'TIG', '', now()), ('c', 'Cook', null, null, null, '', now())`)
	// More than a page of jobs, and more than a part of records.
	testbed.Exec(t, site.DB, `insert into job (id, name, company_name, skill_tag, uri, publish_datetime)
		select i, 'Fitter', '青禾', 'tig', '', now() from generate_series(1, 2001) i`)
	e := newExtractor(t)
	e.api = site.Start("up", "--listen", "127.0.0.1:0").Logged("listening url=") + "/api"
	operator := strings.TrimSpace(site.Run(0, "token", "create", "--role", "operator").Stdout)
	e.token = strings.TrimSpace(site.Run(0, "token", "create", "--role", "viewer").Stdout)
	resource, err := os.ReadFile("extractor.yaml")
	require.NoError(t, err)

	post := func(path, body string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, e.api+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + operator}, "Content-Type": {"application/json"}}
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		var answer struct{ ID, Detail string }
		require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
		require.Less(t, response.StatusCode, 300, answer.Detail)
		return answer.ID
	}
	start := func(e extractor, input string) string {
		server := httptest.NewServer(e)
		t.Cleanup(server.Close)
		site.Apply(0, strings.Replace(string(resource), "http://127.0.0.1:9000", server.URL, 1))
		id := post("/kg/tasks", `{"extractor": "postings", "input": `+input+`}`)
		post("/kg/tasks/"+id+"/start", "")
		return id
	}
	parts := func(id string, n int) {
		testbed.UntilSQL(t, site.DB, `select count(*) = ? from sluice.audit_log where action = 'callback_extract' and target like '%' || ?`, n, id)
	}

	id := start(e, `null`)
	parts(id, 2)
	site.Run(0, "kg", "candidates", id)
	site.Run(0, "kg", "approve", "--task", id)
	site.Run(0, "kg", "publish", id)

	assert.ElementsMatch(t, []string{
		"O'Neil posts Welder @ O'Neil", "Welder @ O'Neil requires tig", "Welder @ O'Neil requires MIG",
		"青禾 posts Welder @ 青禾", "Welder @ 青禾 requires tig", "青禾 posts Fitter @ 青禾", "Fitter @ 青禾 requires tig",
	}, testbed.Value[[]string](t, site.DB, `select concat_ws(' ', a.name, e.code, b.name)
		from graph_edge e join graph_node a on a.uid = e.from_uid join graph_node b on b.uid = e.to_uid`))
	assert.JSONEq(t, `{"title": "Welder", "location": "Oslo"}`,
		testbed.Value[string](t, site.DB, `select properties::text from graph_node where name = 'Welder @ O''Neil'`))

	nothing := start(e, `{"search": "astronaut"}`)
	parts(nothing, 1)
	assert.Zero(t, testbed.Value[int](t, site.DB, `select count(*) from sluice.kg_entity_mention where task_id = ?`, nothing))

	e.token = "wrong"
	failed := start(e, `{}`)
	testbed.UntilSQL(t, site.DB, `select status = 'failed' from sluice.kg_task where id = ?`, failed)
	assert.Contains(t, site.Run(0, "kg", "show", failed, "--json").Stdout, "/api/jobs")
}

func TestATriggerMustBeSigned(t *testing.T) {
	request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/extract", strings.NewReader(`{}`)), httptest.NewRecorder()
	request.Header = extractiontest.Signed(extractiontest.Secret, time.Now(), `{"another": "body"}`)
	newExtractor(t).ServeHTTP(answer, request)
	assert.Equal(t, http.StatusUnauthorized, answer.Code)
}

func TestACallbackIsRepeatedOnlyWhenToldTo(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			http.Error(w, "too early", http.StatusServiceUnavailable)
			return
		}
		http.Error(w, "not finished", http.StatusConflict)
	}))
	defer server.Close()
	require.ErrorContains(t, newExtractor(t).send(t.Context(), server.URL, callback{}), "not finished")
	assert.EqualValues(t, 2, calls.Load())
}
