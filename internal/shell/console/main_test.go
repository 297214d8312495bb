package console_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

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

// markup would run, were it not shown as text.
const markup = `<img src=x onerror="console.error('it ran')">`

func TestMain(m *testing.M) {
	// It fails until there is a table named mended.
	fragile := worker.Type[any]("fragile").Handler(func(ctx context.Context, task worker.Task, _ any) error {
		return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
			if _, err := tx.ExecContext(ctx, `select from mended`); err != nil {
				return errors.New(markup)
			}
			return nil
		})
	})
	programtest.Main(m, tables.New, audiences.New, scripts.New, flows.New, graphs.New, pipelines.New, endpoints.New, program.Users([]worker.Handler{fragile}, nil))
}

// site is a running `sluice up`.
type site struct {
	*testbed.Site
	t           *testing.T
	url, signIn string
	up          *testbed.Process
}

func newSite(t *testing.T, env ...string) *site {
	s := &site{Site: testbed.NewSite(t).With(env...), t: t}
	up := s.Start("up", "--listen", "127.0.0.1:0")
	s.url = up.Logged("listening url=")
	s.signIn = s.url + "/sign-in?code=" + up.Logged("/sign-in?code=")
	up.Logged("worker started")
	s.up = up
	return s
}

func (s *site) token(role string, flags ...string) string {
	return strings.TrimSpace(s.Run(0, append([]string{"token", "create", "--role", role}, flags...)...).Stdout)
}

func (s *site) write(name string, content []byte) string {
	path := filepath.Join(s.t.TempDir(), name)
	require.NoError(s.t, os.WriteFile(path, content, 0o600))
	return path
}

func (s *site) apply(documents string) {
	s.Run(0, "apply", "-f", s.write("resources.yaml", []byte(documents)))
}

// fetch gets a page or, with a form, posts that.
func (s *site) fetch(token, path string, form url.Values) (status int, html string) {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(form.Encode()))
	require.NoError(s.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(body)
}
