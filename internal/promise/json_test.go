package promise

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// withoutJSON are the commands that print no result. That of schema is in resources.txt.
var withoutJSON = []string{"completion", "psql", "schema", "scheduler", "server", "up", "worker"}

// keepJSON keeps the keys that commands have printed, and sees that no command is left out.
func keepJSON(t *testing.T, keys []string) {
	var walk func(*cobra.Command)
	walk = func(c *cobra.Command) {
		for _, member := range c.Commands() {
			walk(member)
		}
		printed := slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, c.CommandPath()+" ") })
		assert.True(t, printed || c.HasSubCommands() || slices.Contains(withoutJSON, c.Name()), "%s has printed no keys: run it in look", c.CommandPath())
	}
	walk(unconnected().CommandLine(cli.NewTerminal(nil, io.Discard, io.Discard, nil), nil).Root())
	keep(t, "json.txt", keys)
}

func (i *installation) one(query string) string { return testbed.Value[string](i.t, i.DB, query) }

// look runs the commands that lived and resumes have not, for their JSON.
func (i *installation) look() {
	run, task := i.one(`select id from sluice.run where resource = 'script/broken'`), i.one(`select id from sluice.task where resource = 'script/broken' and run_id is not null`)
	for _, command := range []string{
		"version", "get", "file list", "rejected list", "runs list", "task list", "queue list", "firings", "inbox", "deliveries", "pipeline list",
		"endpoint list", "kg list", "token list", "audit", "lineage", "timezone",
	} {
		i.run(0, command)
	}
	for command, argument := range map[string]string{
		"get": "script/count", "history": "script/count", "next": "script/count", "firings": "script/count", "pause": "script/count",
		"resume": "task/own", "restore": "limit/binned", "preview": "audience/tagged", "runs show": run, "runs logs": run, "task show": task,
		"pipeline show": "replica", "kg show": i.one(`select id from sluice.kg_task`), "explain job": i.one(`select min(id) from job`), "channel test": "inbox",
		"token revoke": i.one(`select min(id) from sluice.token where kind = 'bearer'`),
	} {
		i.run(0, command, argument)
	}
	dir := i.t.TempDir()
	i.run(0, "endpoint try", "leads", "--param", "id=1")
	i.run(0, "export", "job", "-o", filepath.Join(dir, "job.csv"))
	i.run(0, "rejected export", "-o", filepath.Join(dir, "rejected.csv"))
	i.run(0, "sample", filepath.Join(dir, "sample"), "--days", "1", "--jobs", "1")
	i.run(3, "doctor")
	i.run(1, "get", "plan/none")

	i.run(0, "pipeline resync", "replica")
	i.run(0, "rejected replay", "pipeline/replica")
	i.run(1, "runs retry", run)
	i.run(1, "task retry", task)
	i.run(0, "task enqueue", "greet", "--detach")
	i.run(0, "task cancel", i.one(`select max(id) from sluice.task where type = 'greet'`))
	i.run(0, "run", "task/own", "--detach")
	i.run(0, "runs cancel", i.one(`select max(id) from sluice.run where resource = 'task/own'`))
	i.run(0, "queue resume", "greet")
	testbed.Exec(i.t, i.DB, `insert into lead select generate_series(5, 9)`)
	i.run(3, "run", "audience/tagged")
	i.run(0, "reject", i.one(`select max(id) from sluice.run where status = 'held'`))
	i.review(i.extract())
}

// extract plays an extractor, in the words of its protocol, and returns the graph task.
func (i *installation) extract() string {
	extractor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"external_task_id": "e1"}`) }))
	i.t.Cleanup(extractor.Close)
	i.Apply(0, `{kind: Extractor, name: postings, spec: {url: "`+extractor.URL+`", secret: "${secret:EXTRACTOR}", entityCodes: [company]}}`)
	server, task := i.serve(), i.id(0, "kg extract", "postings", "--detach")
	testbed.UntilSQL(i.t, i.DB, `select status = 'running' from sluice.kg_task where id = ?`, task)
	callBack(i.t, server+"/api/callback/status", `{"external_task_id": "e1", "status": "finished", "error": ""}`)
	callBack(i.t, server+"/api/callback/extract", `{"external_task_id": "e1", "part": 2, "last": true, "records": [{"kind": "entity", "code": "company", "name": "Weir"}]}`)
	callBack(i.t, server+"/api/callback/extract", `{"external_task_id": "e1", "part": 1, "records": [{"kind": "entity", "code": "company", "name": "Weir Ltd"}]}`)
	return task
}

func callBack(t *testing.T, url, body string) {
	signer, err := standardwebhooks.NewWebhook(extractorSecret)
	require.NoError(t, err)
	id, now := models.NewID(), time.Now()
	signature, err := signer.Sign(id, now, []byte(body))
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{
		"Content-Type": {"application/json"},
		"Webhook-Id":   {id}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature},
	}
	send(t, request)
}

func (i *installation) review(task string) {
	candidates := testbed.JSON[[]struct{ ID string }](i.t, i.run(0, "kg candidates", task))
	require.Len(i.t, candidates, 2)
	i.run(0, "kg reject", candidates[0].ID)
	i.run(0, "kg reopen", candidates[0].ID)
	i.run(0, "kg merge", candidates[0].ID, "--into", candidates[1].ID)
	i.run(0, "kg revoke", task)
	i.run(0, "kg sync")
	i.run(0, "kg rebuild")
}
