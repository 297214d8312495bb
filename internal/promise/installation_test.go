package promise

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source/gittest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

const (
	partnerSecret   = "made-up-secret-of-the-partner"
	extractorSecret = "whsec_bWFkZS11cC1zZWNyZXQtb2YtdGhlLWV4dHJhY3Rvcg=="
)

// installation is a site with what testdata/kinds.yaml needs around it. It notes the JSON keys that its commands print.
type installation struct {
	*testbed.Site
	t    *testing.T
	keys []string
}

// newInstallation has its webhook answered by hook, and a source for its pipeline with that many shops.
func newInstallation(t *testing.T, site *testbed.Site, hook http.HandlerFunc, shops int) *installation {
	receiver := httptest.NewServer(hook)
	t.Cleanup(receiver.Close)
	crm := testbed.EmptyDatabaseURL(t)
	testbed.Exec(t, testbed.Open(t, crm), `create table shop (id int primary key); insert into shop select generate_series(1, ?)`, shops)
	return &installation{t: t, Site: site.With("SLUICE_LEASE=2s", "SLUICE_SECRET_HOOK="+receiver.URL, "SLUICE_SECRET_CRM="+crm,
		"SLUICE_SECRET_GIT="+gittest.Token, "SLUICE_SECRET_PARTNER="+partnerSecret, "SLUICE_SECRET_EXTRACTOR="+extractorSecret)}
}

// run runs a command, such as "kg show", with --json.
func (i *installation) run(status int, command string, args ...string) testbed.Result {
	i.t.Helper()
	result := i.Run(status, append(append(strings.Fields(command), args...), "--json")...)
	i.keys = append(i.keys, keysOf("sluice "+command+" ", testbed.JSON[any](i.t, result))...)
	return result
}

// id runs a command that prints something with an id.
func (i *installation) id(status int, command string, args ...string) string {
	i.t.Helper()
	return testbed.JSON[struct{ ID string }](i.t, i.run(status, command, args...)).ID
}

func keysOf(path string, value any) (keys []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			keys = append(keys, keysOf(path+"[]", item)...)
		}
	case string:
		if strings.HasSuffix(path, " []") { // a command that prints a bare list
			keys = append(keys, path)
		}
	case map[string]any:
		for key, inner := range value {
			if keys = append(keys, path+"."+key); key != "args" && key != "spec" { // the first is a task's own, and resources.txt has the second
				keys = append(keys, keysOf(path+"."+key, inner)...)
			}
		}
	}
	return keys
}

func get(t *testing.T, url, authorization string) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", authorization)
	return send(t, request)
}

// send asks a server, which must answer 200.
func send(t *testing.T, request *http.Request) []byte {
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return body
}

func (i *installation) serve() (url string) {
	return i.Start("server", "--listen", "127.0.0.1:0").Logged("listening url=")
}

// askForLead calls the endpoint as the app.
func askForLead(t *testing.T, server string) string {
	now, nonce, digest := time.Now().Unix(), models.NewID(), hmac.New(sha256.New, []byte(partnerSecret))
	fmt.Fprintf(digest, "GET\n/data/leads\nid=1\n%x\n%d\n%s", sha256.Sum256(nil), now, nonce)
	return string(get(t, server+"/data/leads?id=1", fmt.Sprintf("Signature app=partner, time=%d, nonce=%s, digest=%x", now, nonce, digest.Sum(nil))))
}

// lived returns an installation that has a row in every table, and whose worker has died in the middle of its work.
func lived(t *testing.T) *installation {
	called := make(chan struct{}, 100)
	i := newInstallation(t, testbed.NewSite(t), func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then is a hang-up noticed
		called <- struct{}{}
		<-r.Context().Done()
	}, 2)
	testbed.Exec(t, i.DB, `
		create table lead (id int primary key, name text); insert into lead values (1, '青禾装修'), (2, 'Weir & Sons');
		create table mark (n int); create table gate (); create table kept (token text)`)
	remote := gittest.New(t)
	files, err := sample.Generate(sample.Shape{Seed: 1, First: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), Days: 3, Jobs: 50, BadEvery: 40})
	require.NoError(t, err)
	files["metadata.json"] = []byte(`{"data": {"source": [{"name": "Alpha", "repoType": "GITHUB", "username": "alpha", "reponame": "data",
		"config": {"taskTypeList": [{"type": "JOB_DATA_DOWNLOAD", "fileName": "job", "retentionDay": 30}]}}]}}`)
	remote.Commit(files)
	i.run(0, "apply", "-f", i.File("kinds.yaml", strings.ReplaceAll(read(t, "testdata/kinds.yaml"), "$REMOTE", remote.URL)))

	i.run(0, "run", "plan/friends")
	i.run(3, "sync", remote.URL, "--as", "example.com/alpha/data", "--token-secret", "GIT", "--to", "2025-03-02")
	i.run(0, "retract", testbed.Value[string](t, i.DB, `select min(uri) from sluice.archive`), "--yes")
	i.run(0, "backfill", "script/count", "--from", "2025-03-03", "--to", "2025-03-04")
	i.run(1, "run", "script/broken")
	i.run(0, "run", "pipeline/replica")
	i.run(0, "run", "audience/tagged")
	testbed.Exec(t, i.DB, `insert into lead values (3, 'Lock'), (4, 'Quay')`)
	i.run(3, "run", "audience/tagged")
	i.Apply(0, `{kind: Limit, name: binned, spec: {calls: 1, per: 1s}}`)
	i.run(0, "delete", "limit/binned")
	i.run(0, "queue pause", "greet")
	i.run(0, "calendar import", "office", i.File("2025.json", `{"year": 2025, "days": [{"name": "元旦", "date": "2025-01-01", "isOffDay": true}]}`))

	task := i.id(0, "kg import", i.File("records.jsonl", `{"kind": "entity", "code": "company", "name": "Acme", "properties": {"city": "Oslo"}}
		{"kind": "entity", "code": "job", "name": "Welder", "evidence": "Acme wants a welder"}
		{"kind": "relation", "code": "posts", "from": {"code": "company", "name": "Acme"}, "to": {"code": "job", "name": "Welder"}}`))
	i.run(0, "kg candidates", task)
	i.run(0, "kg approve", "--task", task)
	i.run(0, "kg publish", task)
	testbed.Exec(t, i.DB, `insert into kept values (?)`, testbed.JSON[struct{ Token string }](t, i.run(0, "token create", "--role", "viewer")).Token)
	server := i.serve()
	askForLead(t, server)
	// An edit, through the console's form.
	form, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server+"/jobs/"+i.one(`select min(id) from job`), strings.NewReader("page-id=1&name=Welder"))
	require.NoError(t, err)
	form.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	form.Header.Set("Authorization", "Bearer "+testbed.JSON[struct{ Token string }](t, i.run(0, "token create", "--role", "operator")).Token)
	send(t, form)

	locks, err := i.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, locks, `lock table gate; lock table job_source in share mode`)
	i.run(0, "import", i.File("job.zip", string(files["2025/03-03/job.zip"])), "--user", "ada", "--page-size", "20", "--detach")
	i.run(0, "run", "flow/nightly", "--detach")
	i.run(0, "run", "audience/called", "--detach")
	worker := i.Start("worker")
	testbed.Receive(t, called)
	for _, rows := range []string{`sluice.archive_page`, `sluice.task_wait`, `pg_locks where not granted and relation = 'gate'::regclass`} {
		testbed.UntilSQL(t, i.DB, `select exists (select from `+rows+`)`)
	}
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	require.NoError(t, locks.Rollback())
	return i
}
