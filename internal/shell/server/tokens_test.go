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
	"github.com/sluice/sluice/internal/testbed/webtest"
	"github.com/sluice/sluice/models"
)

func shutOut(c webtest.Caller) {
	c.T.Helper()
	c.Want(http.StatusUnauthorized, "GET /api/runs")
	c.Want(http.StatusUnauthorized, "GET /queues/")
	c.Want(http.StatusSeeOther, "GET /runs")
}

// stop ends the process, and returns all that it wrote.
func stop(s *webtest.Site) string {
	s.Process.Signal(syscall.SIGTERM)
	result := s.Process.Wait()
	require.Zero(s.T, result.Status, result.Stderr)
	return result.Stdout + result.Stderr
}

func TestATokenEndsWithItsSessions(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	root := s.As("admin")
	for name, end := range map[string]func(token.Issued){
		"revoked by id":     func(i token.Issued) { s.Run(0, "token", "revoke", i.ID) },
		"revoked by itself": func(i token.Issued) { s.Run(0, "token", "revoke", i.Secret) },
		"revoked over HTTP": func(i token.Issued) { root.Want(http.StatusOK, "DELETE /api/tokens/"+i.ID) },
		"an hour later": func(token.Issued) {
			testbed.Exec(t, s.DB, `update sluice.token set expire_datetime = expire_datetime - interval '1 hour'`)
		},
	} {
		t.Log(name)
		issued := s.Issue("viewer", "--expires", "1h")
		assert.WithinDuration(t, time.Now().Add(time.Hour), issued.Expires, time.Minute)
		bearer, browser := s.Bearer(issued.Secret), s.SignIn(issued.Secret)
		bearer.Get("/api/runs")
		browser.Get("/runs")
		assert.Len(t, root.Get("/api/tokens").Column("id"), 3)

		end(issued)
		shutOut(bearer)
		shutOut(browser)
		s.Anybody().Want(http.StatusUnauthorized, "POST /sign-in", "token="+issued.Secret)
		assert.Equal(t, []string{"admin"}, root.Get("/api/tokens").Column("user"))
	}
}

func TestASessionIsGoodOnlyAsACookieAndUntilSignOut(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	secret := s.Token("operator")
	signedIn := s.Anybody().WithHeader("X-Forwarded-Proto", "https").Want(http.StatusSeeOther, "POST /sign-in", "token="+secret)
	cookie, err := http.ParseSetCookie(signedIn.Header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly && cookie.Secure && cookie.SameSite == http.SameSiteLaxMode, cookie.Raw)

	shutOut(s.Bearer(cookie.Value))
	s.Anybody().Want(http.StatusUnauthorized, "POST /sign-in", "token="+cookie.Value)
	s.Anybody().Want(http.StatusUnauthorized, "GET /sign-in?code="+secret)

	browser, other := s.Browser(signedIn), s.SignIn(secret)
	browser.Want(http.StatusSeeOther, "POST /sign-out")
	shutOut(browser)
	other.Get("/runs")
	assert.Equal(t, []string{"session.close", "session.open", "session.open"}, s.As("admin").List("/api/audit?actor=operator", "action"))
}

func TestNoTokenIsStoredOrLogged(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	printed := s.Run(0, "token", "create", "--role", "admin")
	require.Regexp(t, `^sluice_[A-Z2-7]{26}\n$`, printed.Stdout)
	first := strings.TrimSpace(printed.Stdout)
	browser := s.SignIn(first)
	second := browser.Want(http.StatusCreated, "POST /api/tokens", `{"user": "ada", "role": "viewer", "expires": "90d"}`).Text("token")
	s.Bearer(second).Want(http.StatusForbidden, "GET /api/audit")

	kept := browser.Get("/api/tokens").Body + s.Run(0, "token", "list").Stdout
	assert.Contains(t, kept, "ada")
	assert.NotContains(t, kept, testbed.Value[string](t, s.DB, `select hash from sluice.token where "user" = 'ada'`))
	kept += browser.Want(http.StatusOK, "DELETE /api/tokens/"+second).Body + s.Bearer(second).Call("GET /api/runs").Body
	kept += testbed.Value[string](t, s.DB, `select (select json_agg(token) from sluice.token)::text || (select json_agg(audit_log) from sluice.audit_log)::text`)
	kept += s.Anybody().Get("/metrics").Body + printed.Stderr + stop(s)
	for _, secret := range []string{first, second, browser.Header.Get("Cookie")} {
		assert.NotContains(t, kept, secret[len(secret)-26:])
	}
}

func TestTheSignInLinkIsPrintedOnceAndWorksOnce(t *testing.T) {
	t.Parallel()
	const link = "/sign-in?code="
	s := webtest.NewSite(t, "up")
	code := s.Process.Logged(s.URL + link)
	shutOut(s.Bearer(code))
	s.Anybody().Want(http.StatusOK, "HEAD "+link+code)

	var racing errgroup.Group
	answers := make([]webtest.Answer, 8)
	for i := range answers {
		racing.Go(func() error {
			answers[i] = s.Anybody().Call("GET " + link + code)
			return nil
		})
	}
	require.NoError(t, racing.Wait())
	var browsers []webtest.Caller
	for _, a := range answers {
		if a.Status != http.StatusUnauthorized {
			browsers = append(browsers, s.Browser(a))
		}
	}
	require.Len(t, browsers, 1)
	browsers[0].Get("/audit")
	stop(s)

	assert.NotContains(t, stop(webtest.Serve(t, s.Site, "up")), link)
	again := webtest.Serve(t, s.Site, "up", "--sign-in")
	again.Anybody().Want(http.StatusSeeOther, "GET "+link+again.Process.Logged(link))
}

func TestSigningInLeadsOnlyToThisSite(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	secret := s.Token("viewer")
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
			assert.Equal(t, want, s.Bearer(secret).Want(http.StatusSeeOther, route, form).Header.Get("Location"), "%s to %q", route, next)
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
