package webtest

import (
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// Caller sends requests, with the same headers each time.
type Caller struct {
	*Site
	Header http.Header
}

// Anybody returns a caller that has no token.
func (s *Site) Anybody() Caller { return Caller{Site: s, Header: http.Header{}} }

// Bearer returns a caller that sends a token.
func (s *Site) Bearer(secret string) Caller {
	return s.Anybody().WithHeader("Authorization", "Bearer "+secret)
}

// As returns a caller with a new token of a role.
func (s *Site) As(role string) Caller { return s.Bearer(s.Token(role)) }

// SignIn returns a browser that has signed in with a token.
func (s *Site) SignIn(secret string) Caller {
	return s.Browser(s.Anybody().Want(http.StatusSeeOther, "POST /sign-in", "token="+secret))
}

// Browser returns a caller that sends the cookie that an answer has set.
func (s *Site) Browser(signedIn Answer) Caller {
	cookie, err := http.ParseSetCookie(signedIn.Header.Get("Set-Cookie"))
	require.NoError(s.T, err)
	return s.Anybody().WithHeader("Cookie", cookie.Name+"="+cookie.Value)
}

// WithHeader returns the caller with one more header.
func (c Caller) WithHeader(name, value string) Caller {
	c.Header = c.Header.Clone()
	c.Header.Set(name, value)
	return c
}

// Send follows no redirect. A route is a method and a path, such as "GET /runs".
func (c Caller) Send(route string, body io.Reader) Answer {
	c.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, body)
	require.NoError(c.T, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(path, "/api/") {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, values := range c.Header {
		request.Header[name] = values
	}
	if sized, ok := body.(*io.SectionReader); ok {
		request.ContentLength = sized.Size()
	}
	transport := &http.Transport{ExpectContinueTimeout: testbed.Patience}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	require.NoError(c.T, err, route)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(c.T, err, route)
	return Answer{c.T, response.StatusCode, response.Header, string(content)}
}

// Call is Send with a body of text.
func (c Caller) Call(route string, body ...string) Answer {
	c.T.Helper()
	return c.Send(route, strings.NewReader(strings.Join(body, "")))
}

// Want is Call, and the answer must have that status.
func (c Caller) Want(status int, route string, body ...string) Answer {
	c.T.Helper()
	a := c.Call(route, body...)
	require.Equal(c.T, status, a.Status, "%s\n%s", route, a.Body)
	c.checkDescribed(route, a)
	return a
}

// Get gets a path, which must be there.
func (c Caller) Get(path string) Answer {
	c.T.Helper()
	return c.Want(http.StatusOK, "GET "+path)
}

// PostResources applies YAML documents.
func (c Caller) PostResources(documents ...string) {
	c.T.Helper()
	c.WithHeader("Content-Type", "application/yaml").Want(http.StatusOK, "POST /api/resources", strings.Join(documents, "\n---\n"))
}

// Finish waits for the run that an answer names, and returns its report.
func (c Caller) Finish(started Answer) (report Answer) {
	c.T.Helper()
	testbed.Until(c.T, "the run has ended", func() bool {
		report = c.Get("/api/runs/" + started.Text("id"))
		return report.Text("status") != "queued" && report.Text("status") != "running"
	})
	return report
}

// List returns one field of every item of a list, which it reads in pages of two.
func (c Caller) List(path, field string) []string {
	c.T.Helper()
	if !strings.Contains(path, "?") {
		path += "?"
	}
	values := []string{}
	for after := ""; ; {
		page := c.Get(path + "&limit=2&after=" + url.QueryEscape(after))
		values = append(values, page.Column(field)...)
		if page.Text("next") == "" {
			return values
		}
		require.NotEqual(c.T, after, page.Text("next"), "%s does not go on", path)
		after = page.Text("next")
	}
}

// RunResource runs a resource to its end, and returns the report.
func (c Caller) RunResource(ref string) Answer {
	c.T.Helper()
	return c.Finish(c.Want(http.StatusAccepted, "POST /api/runs", `{"resource": "`+ref+`"}`))
}

// Monitored returns the figures that asynqmon shows, by queue.
func (c Caller) Monitored() map[string]Object {
	queues := map[string]Object{}
	for _, queue := range Decode[[]Object](c.T, c.Get("/queues/api/queues").Text("queues")) {
		queues[queue.Text("queue")] = queue
	}
	return queues
}
