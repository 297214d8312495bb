// Package webtest calls the API and the console of a running Sluice, as programs and browsers do.
//
// A [Site] is a command that listens, and a [Caller] sends it requests. Each JSON answer that a test asks for with
// [Caller.Want] is also checked against the OpenAPI document.
package webtest

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/testbed"
)

// Site is a command that listens, such as `sluice up` or `sluice server`.
type Site struct {
	*testbed.Site
	T       testing.TB
	Process *testbed.Process
	URL     string
}

// NewSite starts a command on servers of its own, with more variables, each NAME=VALUE.
func NewSite(t testing.TB, command string, env ...string) *Site {
	return Serve(t, testbed.NewSite(t).With(env...), command)
}

// Serve starts a command on a site, and waits until it listens and its worker, if it is `up`, has started.
func Serve(t testing.TB, on *testbed.Site, command ...string) *Site {
	s := &Site{Site: on, T: t, Process: on.With("SLUICE_LOG_LEVEL=debug").Start(append(command, "--listen", "127.0.0.1:0")...)}
	s.URL = s.Process.Logged("listening url=")
	if command[0] == "up" {
		s.Process.Logged("worker started")
	}
	return s
}

// Issue makes a token for a user who is named after the role.
func (s *Site) Issue(role string, flags ...string) token.Issued {
	return testbed.JSON[token.Issued](s.T, s.Run(0, slices.Concat([]string{"token", "create", "--json", "--role", role, "--user", role}, flags)...))
}

// Did returns a user's entries in the audit log, the oldest first.
func (s *Site) Did(user string) []string {
	return testbed.Value[[]string](s.T, s.DB, `select action || ' ' || target from sluice.audit_log where actor = ? order by id`, user)
}

// Count returns how many rows a table has, or a table and a where clause.
func (s *Site) Count(from string) int {
	return testbed.Value[int](s.T, s.DB, `select count(*) from `+from)
}

// Token is Issue, and returns only the secret.
func (s *Site) Token(role string, flags ...string) string { return s.Issue(role, flags...).Secret }

// SignInLink returns the link that `sluice up` printed when it started.
func (s *Site) SignInLink() string {
	const path = "/sign-in?code="
	return s.URL + path + s.Process.Logged(path)
}
