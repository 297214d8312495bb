// Package gittest gives tests a git remote: the real git http-backend, on loopback, behind a token.
package gittest

import (
	"net/http"
	"net/http/cgi" //nolint:gosec // the flaw was in Go before 1.6.3
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/sample"
)

// A Remote takes Token from any user, and UserToken only from User.
const (
	Token     = "made-up-token-7c1f09" //nolint:gosec // it opens nothing else
	User      = "mei"
	UserToken = "made-up-token-52d0e4" //nolint:gosec // nor does this
)

// Remote is the repository alpha/data on a server of its own. The server redirects alpha/renamed to it.
type Remote struct {
	// Server is the server's URL, URL is the repository's, and Dir is its working tree.
	Server, URL, Dir string
	// Calls counts the requests that have arrived.
	Calls atomic.Int64

	t   testing.TB
	env []string
}

// New serves a repository without commits until the test ends.
func New(t testing.TB) *Remote {
	t.Helper()
	program, err := exec.LookPath("git")
	require.NoError(t, err, "install git")
	root := t.TempDir()
	r := &Remote{t: t, Dir: filepath.Join(root, "alpha", "data"), env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1", "GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1",
	}}
	require.NoError(t, os.MkdirAll(r.Dir, 0o750))
	r.Git("init", "--initial-branch=main", "--template=")
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: r.env, Stderr: t.Output()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.Calls.Add(1)
		switch user, token, _ := request.BasicAuth(); {
		case token != Token && (user != User || token != UserToken):
			http.Error(w, "no such token: "+token, http.StatusUnauthorized) // a careless server repeats it
		case strings.HasPrefix(request.URL.Path, "/alpha/renamed/"):
			http.Redirect(w, request, "/alpha/data/info/refs?service=git-upload-pack", http.StatusMovedPermanently)
		default:
			backend.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.Server, r.URL = server.URL, server.URL+"/alpha/data"
	return r
}

// Commit writes files over those that are there, and commits the tree.
func (r *Remote) Commit(files sample.Repository, flags ...string) {
	r.t.Helper()
	require.NoError(r.t, files.Write(r.Dir))
	r.Git("add", "--all")
	r.Git(append([]string{"commit", "--message=archives"}, flags...)...)
}

// Rewrite replaces the last commit and forgets it, as a server does some time after a force push.
func (r *Remote) Rewrite(files sample.Repository) {
	r.t.Helper()
	r.Commit(files, "--amend")
	r.Git("reflog", "expire", "--expire=now", "--all")
	r.Git("prune")
}

// Git runs a command in the repository.
func (r *Remote) Git(args ...string) {
	r.t.Helper()
	settings := []string{"-c", "user.name=Alpha", "-c", "user.email=alpha@example.com", "-c", "maintenance.auto=false"}
	cmd := exec.CommandContext(r.t.Context(), "git", append(settings, args...)...)
	cmd.Dir, cmd.Env = r.Dir, r.env
	output, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", output)
}

// Unreachable is the URL of a repository whose server has stopped.
func Unreachable() string {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	return server.URL + "/alpha/data"
}
