package console_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestSigningOutTwiceLeadsToTheSamePage(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	visit := func(method, address, form string) *url.URL {
		request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := client.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.Request.URL
	}
	home := visit(http.MethodGet, s.SignInLink(), "")
	session := jar.Cookies(home)
	for range 2 {
		jar.SetCookies(home, session)
		assert.Equal(t, "/sign-in", visit(http.MethodPost, s.URL+"/sign-out", "page-id=1").Path)
	}
}

func TestSlowTheSecondClickOfADoubleClickPressesNothingOnTheNextPage(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	b.Open(s.SignInLink())
	b.Press(`[action="/queue/pause"] button`)
	b.Until(`document.querySelector('[action="/queue/resume"] button')
		?.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true})) === false`)
	assert.Equal(t, 1, testbed.Value[int](t, s.DB, `select count(*) from sluice.queue_pause`))
}
