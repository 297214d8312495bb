package endpoint_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/endpoints"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
)

const code, key = "partners-own-code", "signers-own-secret"

func TestMain(m *testing.M) { programtest.Main(m, endpoints.New, tables.New, scripts.New) }

// site has a table leads, and the app partner.
type site struct {
	*testbed.Site
	t      *testing.T
	server *testbed.Process
	url    string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{Site: testbed.NewSite(t).With("SLUICE_SECRET_PARTNER="+code, "SLUICE_SECRET_SIGNER="+key), t: t}
	testbed.Exec(t, s.DB, leads)
	return s
}

const leads = `create table leads (id bigint primary key, name varchar(40), score decimal(6,2), seen date);
	insert into leads values (1, 'a', 1.50, '2026-01-01'), (2, 'it''s', 2, '2026-02-01'), (9007199254740993, '装修', null, null);`

// serve starts one more server.
func (s *site) serve(role string) *site {
	other := *s
	other.server = s.Start(role, "--listen", "127.0.0.1:0")
	other.url = other.server.Logged("listening url=")
	return &other
}

// publish applies endpoints, each "name: spec", whose paths are their names unless they say otherwise, and grants them all.
func (s *site) publish(endpoints map[string]string) {
	var documents, grants []string
	for name, spec := range endpoints {
		if !strings.Contains(spec, "path:") {
			spec += ", path: /" + name
		}
		documents, grants = append(documents, `{kind: Endpoint, name: `+name+`, spec: {`+spec+`}}`), append(grants, `{endpoint: `+name+`}`)
	}
	s.Apply(0, append(documents, partner(strings.Join(grants, ", ")))...)
}

func partner(grants string) string {
	return `{kind: App, name: partner, spec: {auth: {type: appcode, code: "${secret:PARTNER}"}, grants: [` + grants + `]}}`
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) detail() string {
	var problem struct{ Detail string }
	_ = json.Unmarshal([]byte(a.body), &problem) // then there is none
	return problem.Detail
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// send takes a route such as "GET /leads?id=1", and may be called from any goroutine.
func (s *site) send(authorization, route, body string) answer {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+"/data"+path, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // what is missing fails the test
	return answer{response.StatusCode, response.Header, strings.TrimSpace(string(text))}
}

func (s *site) call(route string, body ...string) answer {
	return s.send("AppCode "+code, route, strings.Join(body, ""))
}

func (s *site) gives(want, route string, body ...string) {
	s.t.Helper()
	got := s.call(route, body...)
	require.Equal(s.t, http.StatusOK, got.status, "%s: %s", route, got.body)
	assert.Equal(s.t, want, got.body, route)
}

func (s *site) refuses(status int, detail, route string, body ...string) {
	s.t.Helper()
	got := s.call(route, body...)
	assert.Equal(s.t, status, got.status, "%s: %s", route, got.body)
	assert.Contains(s.t, got.detail(), detail, route)
}
