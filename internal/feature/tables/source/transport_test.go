package source_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/feature/tables/source/gittest"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// answering is the URL of a server that gives every call one answer.
func answering(t *testing.T, status int, header ...string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/alpha/data"
}

func TestFailedCallNamesItsRemedy(t *testing.T) {
	t.Parallel()
	remote, opener := gittest.New(t), machine(t, newLimiter(t, 100))
	for _, test := range []struct {
		url   string
		token secret.Ref
		kind  fault.Kind
		want  string
	}{
		{remote.URL, "${secret:WRONG}", fault.Forbidden, "refused the token .* check that SLUICE_SECRET_WRONG is current"},
		{remote.URL, "${secret:UNNAMED}", fault.Forbidden, "refused the token .* set it to USER:TOKEN"},
		{
			answering(t, http.StatusMovedPermanently, "Location", remote.URL+"/info/refs?service=git-upload-pack"), "${secret:GIT}",
			fault.Forbidden, "redirects to " + strings.TrimPrefix(remote.Server, "http://") + " .* give the new URL",
		},
		{answering(t, http.StatusTooManyRequests), "${secret:GIT}", fault.Unavailable, "HTTP 429, too many calls"},
		{remote.URL, "", fault.Forbidden, "is private or does not exist .* --token-secret"},
		{remote.URL, "${secret:UNSET}", fault.Invalid, "SLUICE_SECRET_UNSET is not set: set it"},
		{remote.Server + "/alpha/absent", "${secret:GIT}", fault.NotFound, "alpha/absent was not found .* check the URL"},
		// A server that is down spends attempts: snoozes have no end.
		{answering(t, http.StatusServiceUnavailable, "Retry-After", "5"), "${secret:GIT}", fault.Unavailable, "HTTP 503: try again"},
		{answering(t, http.StatusOK), "${secret:GIT}", fault.Invalid, "give the URL that `git clone` takes"},
		{gittest.Unreachable(), "${secret:GIT}", fault.Unavailable, "cannot reach 127.0.0.1.* check the URL, the network"},
	} {
		_, err := opener.Open(source.Spec{Location: test.url, Token: test.token}).List(t.Context())
		require.Error(t, err, test.want)
		assert.Regexp(t, test.want, err.Error())
		assert.Equal(t, test.kind, fault.KindOf(err), test.want)
		assert.NotRegexp(t, gittest.Token+"|"+gittest.UserToken+"|"+wrongToken, err.Error())
	}
}

func TestRetryAfterSnoozes(t *testing.T) {
	t.Parallel()
	opener := machine(t, newLimiter(t, 100))
	for _, test := range []struct {
		status int
		after  string
		want   time.Duration
	}{
		{http.StatusTooManyRequests, "90", 90 * time.Second},
		{http.StatusForbidden, strconv.Itoa(1 << 30), time.Hour},
		{http.StatusTooManyRequests, time.Now().Add(30 * time.Hour).UTC().Format(http.TimeFormat), time.Hour},
	} {
		_, err := opener.Open(source.Spec{Location: answering(t, test.status, "Retry-After", test.after)}).List(t.Context())
		var snoozed *worker.SnoozeError
		require.ErrorAs(t, err, &snoozed, test.after)
		assert.Equal(t, test.want, snoozed.Delay)
	}
}

func TestRetryAfterPausesTheWholeLimit(t *testing.T) {
	t.Parallel()
	remote, l := gittest.New(t), newLimiter(t, 100)
	for _, url := range []string{answering(t, http.StatusTooManyRequests, "Retry-After", "3000"), remote.URL} {
		_, err := machine(t, l).Open(spec(url)).List(t.Context())
		var snoozed *worker.SnoozeError
		require.ErrorAs(t, err, &snoozed)
	}
	assert.Zero(t, remote.Calls.Load())
}

func TestEveryCallGoesThroughTheLimit(t *testing.T) {
	t.Parallel()
	const calls = 7
	remote, l := gittest.New(t), newLimiter(t, calls)
	remote.Commit(mixed())
	first := machine(t, l)
	requireSame(t, remote, first.Open(spec(remote.URL)))                             // the branches and the pack
	requireSame(t, remote, first.Open(spec(remote.URL)))                             // the branches
	requireSame(t, remote, machine(t, l).Open(spec(remote.Server+"/alpha/renamed"))) // a redirect too
	_, err := first.Open(source.Spec{Location: remote.URL, Limit: "api"}).List(t.Context())
	require.Equal(t, fault.Forbidden, fault.KindOf(err))
	require.EqualValues(t, calls, remote.Calls.Load())

	var snoozed *worker.SnoozeError
	_, err = first.Open(spec(remote.URL)).List(t.Context())
	require.ErrorAs(t, err, &snoozed)
	_, err = machine(t, l).Open(spec(remote.URL)).Read(t.Context(), source.Entry{Path: jobs})
	require.ErrorAs(t, err, &snoozed)
	assert.EqualValues(t, calls, remote.Calls.Load())
}

func TestHostHasALimitWhereNoneIsNamed(t *testing.T) {
	t.Parallel()
	remote, l := gittest.New(t), newLimiter(t, 1)
	requireSame(t, remote, machine(t, l).Open(source.Spec{Location: remote.URL, Token: "${secret:GIT}"}))
	assert.Equal(t, "host:"+strings.TrimPrefix(remote.Server, "http://"), testbed.Value[string](t, l.DB, `select name from sluice.limit_use`))
}
