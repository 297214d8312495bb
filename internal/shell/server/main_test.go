package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/endpoints"
	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/graphs"
	"github.com/sluice/sluice/internal/feature/pipelines"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

func TestMain(m *testing.M) {
	say := worker.Type[any]("say").Handler(func(_ context.Context, _ worker.Task, args any) error {
		if args == "fail" {
			return errors.New("it was told to fail")
		}
		return nil
	})
	programtest.Main(m, tables.New, audiences.New, scripts.New, flows.New, graphs.New, pipelines.New, endpoints.New, program.Users([]worker.Handler{say}, nil))
}

// site is a running `sluice up` or `sluice server`.
type site struct {
	*testbed.Site
	t       testing.TB
	process *testbed.Process
	url     string
}

func newSite(t testing.TB, command string) *site { return serve(t, testbed.NewSite(t), command) }

func serve(t testing.TB, on *testbed.Site, command ...string) *site {
	s := &site{Site: on, t: t, process: on.With("SLUICE_LOG_LEVEL=debug").Start(append(command, "--listen", "127.0.0.1:0")...)}
	s.url = s.process.Logged("listening url=")
	if command[0] == "up" {
		s.process.Logged("worker started")
	}
	return s
}

// caller sends requests, with the same headers each time.
type caller struct {
	*site
	header http.Header
}

func (s *site) anybody() caller { return caller{s, http.Header{}} }

func (s *site) bearer(secret string) caller {
	return s.anybody().with("Authorization", "Bearer "+secret)
}

// token makes one for a user who is named after the role.
func (s *site) token(role string, flags ...string) token.Issued {
	return testbed.JSON[token.Issued](s.t, s.Run(0, slices.Concat([]string{"token", "create", "--json", "--role", role, "--user", role}, flags)...))
}

func (s *site) as(role string) caller { return s.bearer(s.token(role).Secret) }

// signIn returns a browser that has signed in with a token.
func (s *site) signIn(secret string) caller {
	return s.browser(s.anybody().want(http.StatusSeeOther, "POST /sign-in", "token="+secret))
}

func (s *site) browser(signedIn answer) caller {
	cookie, err := http.ParseSetCookie(signedIn.header.Get("Set-Cookie"))
	require.NoError(s.t, err)
	return s.anybody().with("Cookie", cookie.Name+"="+cookie.Value)
}

func (c caller) with(name, value string) caller {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

type answer struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// send follows no redirect. A route is a method and a path, such as "GET /runs".
func (c caller) send(route string, body io.Reader) answer {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, body)
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(path, "/api/") {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, values := range c.header {
		request.Header[name] = values
	}
	if sized, ok := body.(*io.SectionReader); ok {
		request.ContentLength = sized.Size()
	}
	transport := &http.Transport{ExpectContinueTimeout: testbed.Patience}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	require.NoError(c.t, err, route)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(c.t, err, route)
	return answer{c.t, response.StatusCode, response.Header, string(content)}
}

func (c caller) call(route string, body ...string) answer {
	c.t.Helper()
	return c.send(route, strings.NewReader(strings.Join(body, "")))
}

func (c caller) want(status int, route string, body ...string) answer {
	c.t.Helper()
	a := c.call(route, body...)
	require.Equal(c.t, status, a.status, "%s\n%s", route, a.body)
	c.checkDescribed(route, a)
	return a
}

func (c caller) get(path string) answer {
	c.t.Helper()
	return c.want(http.StatusOK, "GET "+path)
}

// apply applies YAML documents.
func (c caller) apply(documents ...string) {
	c.t.Helper()
	c.with("Content-Type", "application/yaml").want(http.StatusOK, "POST /api/resources", strings.Join(documents, "\n---\n"))
}

// finish waits for the run that an answer names, and returns its report.
func (c caller) finish(started answer) (report answer) {
	c.t.Helper()
	testbed.Until(c.t, "the run has ended", func() bool {
		report = c.get("/api/runs/" + started.text("id"))
		return report.text("status") != "queued" && report.text("status") != "running"
	})
	return report
}

// list returns one field of every item of a list, which it reads in pages of two.
func (c caller) list(path, field string) []string {
	c.t.Helper()
	if !strings.Contains(path, "?") {
		path += "?"
	}
	values := []string{}
	for after := ""; ; {
		page := c.get(path + "&limit=2&after=" + url.QueryEscape(after))
		values = append(values, page.column(field)...)
		if page.text("next") == "" {
			return values
		}
		require.NotEqual(c.t, after, page.text("next"), "%s does not go on", path)
		after = page.text("next")
	}
}

type object map[string]json.RawMessage

// text is a field's string, or else its JSON.
func (o object) text(field string) string {
	value := string(o[field])
	_ = json.Unmarshal(o[field], &value) // what is no string stays JSON
	return value
}

func decode[T any](t testing.TB, encoded string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(encoded), &value), encoded)
	return value
}

func (a answer) text(field string) string {
	a.t.Helper()
	return decode[object](a.t, a.body).text(field)
}

// column is one field of each item.
func (a answer) column(field string) (values []string) {
	a.t.Helper()
	for _, item := range decode[[]object](a.t, a.text("items")) {
		values = append(values, item.text(field))
	}
	return values
}
