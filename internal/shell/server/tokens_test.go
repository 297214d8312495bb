package server_test

import (
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func (c caller) shutOut() {
	c.t.Helper()
	c.want(http.StatusUnauthorized, "GET /api/runs")
	c.want(http.StatusUnauthorized, "GET /queues/")
	c.want(http.StatusSeeOther, "GET /runs")
}

// stop ends the process, and returns all that it wrote.
func (s *site) stop() string {
	s.process.Signal(syscall.SIGTERM)
	result := s.process.Wait()
	require.Zero(s.t, result.Status, result.Stderr)
	return result.Stdout + result.Stderr
}

func TestATokenEndsWithItsSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	root := s.as("admin")
	for name, end := range map[string]func(token.Issued){
		"revoked by id":     func(i token.Issued) { s.Run(0, "token", "revoke", i.ID) },
		"revoked by itself": func(i token.Issued) { s.Run(0, "token", "revoke", i.Secret) },
		"revoked over HTTP": func(i token.Issued) { root.want(http.StatusOK, "DELETE /api/tokens/"+i.ID) },
		"an hour later": func(token.Issued) {
			testbed.Exec(t, s.DB, `update sluice.token set expire_datetime = expire_datetime - interval '1 hour'`)
		},
	} {
		t.Log(name)
		issued := s.token("viewer", "--expires", "1h")
		assert.WithinDuration(t, time.Now().Add(time.Hour), issued.Expires, time.Minute)
		bearer, browser := s.bearer(issued.Secret), s.signIn(issued.Secret)
		bearer.get("/api/runs")
		browser.get("/runs")
		assert.Len(t, root.get("/api/tokens").column("id"), 3)

		end(issued)
		bearer.shutOut()
		browser.shutOut()
		s.anybody().want(http.StatusUnauthorized, "POST /sign-in", "token="+issued.Secret)
		assert.Equal(t, []string{"admin"}, root.get("/api/tokens").column("user"))
	}
}

func TestASessionIsGoodOnlyAsACookieAndUntilSignOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	secret := s.token("operator").Secret
	signedIn := s.anybody().with("X-Forwarded-Proto", "https").want(http.StatusSeeOther, "POST /sign-in", "token="+secret)
	cookie, err := http.ParseSetCookie(signedIn.header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly && cookie.Secure && cookie.SameSite == http.SameSiteLaxMode, cookie.Raw)

	s.bearer(cookie.Value).shutOut()
	s.anybody().want(http.StatusUnauthorized, "POST /sign-in", "token="+cookie.Value)
	s.anybody().want(http.StatusUnauthorized, "GET /sign-in?code="+secret)

	browser, other := s.browser(signedIn), s.signIn(secret)
	browser.want(http.StatusSeeOther, "POST /sign-out")
	browser.shutOut()
	other.get("/runs")
	assert.Equal(t, []string{"session.close", "session.open", "session.open"}, s.as("admin").list("/api/audit?actor=operator", "action"))
}

func TestNoTokenIsStoredOrLogged(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	printed := s.Run(0, "token", "create", "--role", "admin")
	require.Regexp(t, `^sluice_[A-Z2-7]{26}\n$`, printed.Stdout)
	first := strings.TrimSpace(printed.Stdout)
	browser := s.signIn(first)
	second := browser.want(http.StatusCreated, "POST /api/tokens", `{"user": "ada", "role": "viewer", "expires": "90d"}`).text("token")
	s.bearer(second).want(http.StatusForbidden, "GET /api/audit")

	kept := browser.get("/api/tokens").body + s.Run(0, "token", "list").Stdout
	assert.Contains(t, kept, "ada")
	assert.NotContains(t, kept, testbed.Value[string](t, s.DB, `select hash from sluice.token where "user" = 'ada'`))
	kept += browser.want(http.StatusOK, "DELETE /api/tokens/"+second).body + s.bearer(second).call("GET /api/runs").body
	kept += testbed.Value[string](t, s.DB, `select (select json_agg(token) from sluice.token)::text || (select json_agg(audit_log) from sluice.audit_log)::text`)
	kept += s.anybody().get("/metrics").body + printed.Stderr + s.stop()
	for _, secret := range []string{first, second, browser.header.Get("Cookie")} {
		assert.NotContains(t, kept, secret[len(secret)-26:])
	}
}

func TestTheSignInLinkIsPrintedOnceAndWorksOnce(t *testing.T) {
	t.Parallel()
	const link = "/sign-in?code="
	s := newSite(t, "up")
	code := s.process.Logged(s.url + link)
	s.bearer(code).shutOut()
	s.anybody().want(http.StatusOK, "HEAD "+link+code)

	var racing errgroup.Group
	answers := make([]answer, 8)
	for i := range answers {
		racing.Go(func() error {
			answers[i] = s.anybody().call("GET " + link + code)
			return nil
		})
	}
	require.NoError(t, racing.Wait())
	var browsers []caller
	for _, a := range answers {
		if a.status != http.StatusUnauthorized {
			browsers = append(browsers, s.browser(a))
		}
	}
	require.Len(t, browsers, 1)
	browsers[0].get("/audit")
	s.stop()

	assert.NotContains(t, serve(t, s.Site, "up").stop(), link)
	again := serve(t, s.Site, "up", "--sign-in")
	again.anybody().want(http.StatusSeeOther, "GET "+link+again.process.Logged(link))
}

func TestSigningInLeadsOnlyToThisSite(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	secret := s.token("viewer").Secret
	for next, want := range map[string]string{
		"/runs?status=failed":       "/runs?status=failed",
		"/.//elsewhere.example":     "/elsewhere.example",
		"https://elsewhere.example": "/",
		"//elsewhere.example":       "/",
		`/\elsewhere.example`:       "/",
		`/./\elsewhere.example`:     "/",
		"/\t/elsewhere.example":     "/",
		"/\n/elsewhere.example":     "/",
		" //elsewhere.example":      "/", //nolint:gocritic // a browser would drop the space
		"javascript:alert(1)":       "/",
	} {
		form := url.Values{"token": {secret}, "next": {next}}.Encode()
		for _, route := range []string{"POST /sign-in", "POST /preferences"} {
			assert.Equal(t, want, s.bearer(secret).want(http.StatusSeeOther, route, form).header.Get("Location"), "%s to %q", route, next)
		}
	}
}

func TestTokenCommandsRefuseWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t)
	for _, flags := range [][]string{{}, {"--role", "root"}, {"--role", "admin", "--expires", "0s"}, {"--role", "admin", "--user", " "}} {
		assert.Empty(t, s.Run(2, append([]string{"token", "create"}, flags...)...).Stdout)
	}
	assert.Contains(t, s.Run(1, "token", "revoke", "x").Stderr, "sluice token list")
	assert.Empty(t, testbed.JSON[[]models.Token](t, s.Run(0, "token", "list", "--json")))
}
