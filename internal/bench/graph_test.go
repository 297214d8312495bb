package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
)

const mentionsInAPart = 100_000

// mentionPart has no two mentions of one thing, which makes the most candidates: half are entities, and half relations.
func mentionPart(id string, part int, last bool) string {
	records := make([]string, 0, mentionsInAPart)
	for i := (part - 1) * mentionsInAPart / 2; len(records) < mentionsInAPart; i++ {
		name, evidence := fmt.Sprint("Senior engineer ", i), fmt.Sprintf(`, "evidence": "Posting %d says that this is so, in about as many words."`, i)
		records = append(records,
			extractiontest.Entity("job", name, fmt.Sprintf(`, "properties": {"city": "Oslo", "salary": %d}`, i)+evidence),
			extractiontest.Relation("job", name, "requires", "job", fmt.Sprint("Senior engineer ", i*7919%(i+1)/2), evidence))
	}
	return fmt.Sprintf(`{"external_task_id": "x%s", "part": %d, "last": %t, "records": [%s]}`, id, part, last, strings.Join(records, ","))
}

// toGraph returns the time from the first callback until the graph is whole, and the peak memory of `sluice up`.
func toGraph(b *testing.B, parts int) (took time.Duration, megabytes float64) {
	site := testbed.NewSite(b).With(extractiontest.Env)
	site.Apply(0, extractiontest.Serve(b, "", extractiontest.Accept))
	bearer := http.Header{"Authorization": {"Bearer " + strings.TrimSpace(site.Run(0, "token", "create", "--role", "operator").Stdout)}}
	up := site.Start("up", "--listen", "127.0.0.1:0")
	url, client := up.Logged("listening url="), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	post := func(path, body string) (answer struct{ ID string }) {
		request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, url+"/api"+path, strings.NewReader(body))
		require.NoError(b, err)
		if request.Header = bearer; strings.HasPrefix(path, "/callback") {
			request.Header = extractiontest.Signed(extractiontest.Secret, time.Now(), body)
		}
		start := time.Now()
		response, err := client.Do(request)
		require.NoError(b, err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		require.NoError(b, err)
		require.Less(b, response.StatusCode, 300, string(reply))
		require.NoError(b, json.Unmarshal(reply, &answer))
		took += time.Since(start)
		return answer
	}
	id := post("/kg/tasks", `{"extractor": "postings"}`).ID
	post("/kg/tasks/"+id+"/start", "")
	testbed.UntilSQL(b, site.DB, `select status = 'running' from sluice.kg_task`)
	post("/callback/status", `{"external_task_id": "x`+id+`", "status": "finished"}`)

	took = 0
	var laps []time.Duration
	for part := 1; part <= parts; part++ {
		post("/callback/extract", mentionPart(id, part, part == parts))
	}
	for _, path := range []string{"/candidates/from-mentions", "/candidates/approve"} {
		laps = append(laps, took)
		post(path, `{"task_id": "`+id+`"}`)
	}
	laps = append(laps, took)
	post("/publish?task_id="+id, "")
	laps = append(laps, took)
	start := time.Now()
	for poll := time.NewTicker(100 * time.Millisecond); testbed.Value[bool](b, site.DB, `select exists (select from sluice.run where end_datetime is null)`); {
		<-poll.C
	}
	took += time.Since(start)
	require.Equal(b, parts*mentionsInAPart, testbed.Value[int](b, site.DB, `select (select count(*) from graph_node) + (select count(*) from graph_edge)`))
	b.Logf("%d parts: stored, grouped, approved and published after %v, and synced after %v", parts, laps, took)
	up.Signal(syscall.SIGTERM)
	return took, up.PeakMegabytes()
}

func BenchmarkMentionsToGraph(b *testing.B) {
	measure(b, *rounds, func() figures {
		took, megabytes := toGraph(b, 1)
		return figures{"s": took.Seconds(), "MB": megabytes}
	})
}

func BenchmarkTenTimesTheMentions(b *testing.B) {
	measure(b, 1, func() figures {
		once, _ := toGraph(b, 1)
		tenfold, megabytes := toGraph(b, 10)
		return figures{"x-once": tenfold.Seconds() / once.Seconds(), "s": tenfold.Seconds(), "MB": megabytes}
	})
}
