package endpoint_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func one(name, more string) string {
	return `{kind: Endpoint, name: ` + name + `, spec: {path: /` + name + `, sql: select 1 as one` + more + `}}`
}

func TestEachStatus(t *testing.T) {
	s := newSite(t)
	s.Apply(0, one("granted", ""), one("other", ""), one("old", ""), one("off", ", online: false"), one("rated", ""), one("open", ""),
		partner(`{endpoint: granted, expires: 2100-01-01}, {endpoint: old, expires: 2020-01-01}, {endpoint: off}, {endpoint: rated, rate: {calls: 1, per: 1h}}`),
		`{kind: App, name: public, spec: {auth: {type: none}, grants: [{endpoint: open}]}}`,
		`{kind: App, name: unset, spec: {auth: {type: appcode, code: "${secret:UNSET}"}, grants: [{endpoint: granted}]}}`)
	token := "Bearer " + strings.TrimSpace(s.Run(0, "token", "create", "--role", "admin").Stdout)
	s = s.serve("server")
	s.gives(`{"items":[{"one":1}]}`, "GET /granted")
	for _, wrong := range []string{"", "AppCode", "AppCode wrong", "AppCode " + code + "x", "Bearer " + code, token, "Signature x"} {
		got := s.send(wrong, "GET /granted", "")
		assert.Equal(t, http.StatusUnauthorized, got.status, wrong)
		assert.Equal(t, "AppCode, Signature", got.header.Get("WWW-Authenticate"))
	}
	assert.Equal(t, http.StatusOK, s.send("", "GET /open", "").status)
	s.gives(`{"items":[{"one":1}]}`, "GET /open")
	s.refuses(http.StatusForbidden, "no grant", "GET /other")
	s.refuses(http.StatusForbidden, "expired", "GET /old")
	s.refuses(http.StatusNotFound, "no such endpoint", "GET /off")
	s.refuses(http.StatusNotFound, "no such endpoint", "GET /nope")
	s.refuses(http.StatusMethodNotAllowed, "takes GET", "POST /granted")
	s.refuses(http.StatusBadRequest, "the parameter x", "GET /rated?x=1")
	s.gives(`{"items":[{"one":1}]}`, "GET /rated")
	over := s.call("GET /rated")
	assert.Equal(t, http.StatusTooManyRequests, over.status)
	seconds, err := strconv.Atoi(over.header.Get("Retry-After"))
	require.NoError(t, err)
	assert.InDelta(t, 3600, seconds, testbed.Patience.Seconds())

	for authorization, want := range map[string][]string{
		"": {"/data/open"}, "AppCode " + code: {"/data/granted", "/data/open", "/data/rated"}, token: {"/data/granted", "/data/old", "/data/open", "/data/other", "/data/rated"},
	} {
		var document struct{ Paths map[string]json.RawMessage }
		got := s.send(authorization, "GET /openapi.json", "")
		require.NoError(t, json.Unmarshal([]byte(got.body), &document))
		assert.Equal(t, want, slices.Sorted(maps.Keys(document.Paths)))
		assert.NotContains(t, got.body, "select")
	}
	assert.Contains(t, s.Apply(1, `{kind: Endpoint, name: twin, spec: {path: granted/, sql: select 2}}`).Stderr, "endpoint/granted has that method and path")
	assert.Contains(t, s.Apply(1, `{kind: App, name: a, spec: {auth: {type: appcode, code: plain-text}}}`).Stderr, "spec.auth.code")

	require.NoError(t, s.Redis.Crash(t.Context()))
	s.refuses(http.StatusServiceUnavailable, "unavailable", "GET /rated")
	s.gives(`{"items":[{"one":1}]}`, "GET /granted")
}

func signature(route, body string, at time.Time) string {
	method, target, _ := strings.Cut(route, " ")
	path, query, _ := strings.Cut(target, "?")
	mac, nonce := hmac.New(sha256.New, []byte(key)), models.NewID()
	fmt.Fprintf(mac, "%s\n/data%s\n%s\n%x\n%d\n%s", method, path, query, sha256.Sum256([]byte(body)), at.Unix(), nonce)
	return fmt.Sprintf("Signature app=signer, time=%d, nonce=%s, digest=%x", at.Unix(), nonce, mac.Sum(nil))
}

func TestASignedRequestIsTakenOnceAndAsItWasSigned(t *testing.T) {
	s := newSite(t)
	const echo = `sql: "select :platform as platform, :n as n", params: [{name: platform}, {name: n, type: integer}]`
	s.Apply(0, `{kind: Endpoint, name: get, spec: {path: /jobs, `+echo+`}}`, `{kind: Endpoint, name: post, spec: {path: /jobs, method: POST, `+echo+`}}`,
		`{kind: Endpoint, name: else, spec: {path: /else, method: POST, `+echo+`}}`,
		`{kind: App, name: twin, spec: {auth: {type: signature, secret: "${secret:SIGNER}"}, grants: [{endpoint: post}]}}`,
		`{kind: App, name: signer, spec: {auth: {type: signature, secret: "${secret:SIGNER}"}, grants: [{endpoint: get}, {endpoint: post}, {endpoint: else}]}}`)
	first, second := s.serve("server"), s.serve("server")
	const route, body = "POST /jobs?n=1", `{"platform": "a"}`
	signed := signature(route, body, time.Now())
	for what, got := range map[string]answer{
		"method": first.send(signed, "GET /jobs?n=1", body), "path": first.send(signed, "POST /else?n=1", body),
		"query": first.send(signed, "POST /jobs?n=2", body), "body": first.send(signed, route, `{"platform": "b"}`),
		"time": first.send(strings.Replace(signed, "time=", "time=0", 1), route, body), "nonce": first.send(strings.Replace(signed, "nonce=", "nonce=x", 1), route, body),
		"as a code": first.send("AppCode "+key, route, body),
	} {
		assert.Equal(t, "the credentials are wrong", got.detail(), what)
	}
	for _, off := range []time.Duration{-6 * time.Minute, 7 * time.Minute} {
		assert.Contains(t, first.send(signature(route, body, time.Now().Add(off)), route, body).detail(), "stale")
	}
	assert.JSONEq(t, `{"items":[{"platform":"a","n":1}]}`, first.send(signed, route, body).body)
	require.NoError(t, testbed.OpenRedis(t, s.Redis.URL()).Do(t.Context(), "flushall").Err())
	assert.Contains(t, first.send(strings.Replace(signed, "app=signer", "app=twin", 1), route, body).detail(), "replay")
	replayed := second.send(signed, route, body)
	assert.Equal(t, http.StatusUnauthorized, replayed.status)
	assert.Contains(t, replayed.detail(), "replay")

	docs, err := os.ReadFile("../../../../docs/endpoints.md")
	require.NoError(t, err)
	shell := exec.CommandContext(t.Context(), "sh", "-ec", string(regexp.MustCompile("(?s)## Signing.*?```sh\n(.*?)```").FindSubmatch(docs)[1]))
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "URL=" + first.url, "APP=signer", "SECRET=" + key}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.JSONEq(t, `{"items":[{"platform":"BOSS","n":null}]}`, string(output))
}

func TestAnAppGetsExactlyItsCallsOverTwoServers(t *testing.T) {
	s := newSite(t)
	s.Apply(0, one("rated", ""), one("brief", ""), partner(`{endpoint: rated, rate: {calls: 25, per: 1h}}, {endpoint: brief, rate: {calls: 2, per: 1s}}`))
	servers := []*site{s.serve("server"), s.serve("server")}
	var (
		callers           sync.WaitGroup
		answered, refused atomic.Int64
	)
	for i := range 100 {
		callers.Go(func() {
			if counter := map[int]*atomic.Int64{http.StatusOK: &answered, http.StatusTooManyRequests: &refused}[servers[i%2].call("GET /rated").status]; counter != nil {
				counter.Add(1)
			}
		})
	}
	callers.Wait()
	assert.Equal(t, []int64{25, 75}, []int64{answered.Load(), refused.Load()})

	// A call is let in between its start and its end, so from one's start to the end of the second after it is a whole span.
	var starts, ends []time.Time
	testbed.Until(t, "three spans have passed", func() bool {
		if start := time.Now(); servers[len(starts)%2].call("GET /brief").status == http.StatusOK {
			starts, ends = append(starts, start), append(ends, time.Now())
		}
		return len(starts) == 6
	})
	for i := range 4 {
		assert.GreaterOrEqual(t, ends[i+2].Sub(starts[i]), time.Second)
	}
}
