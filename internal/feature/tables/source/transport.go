package source

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

const (
	// answerTimeout is how long a server may take to begin its answer. The limit's slot is then released.
	answerTimeout = 30 * time.Second
	// stallTimeout is how long the body of an answer may stall.
	stallTimeout = 2 * time.Minute
)

var errTimeout = errors.New("no answer in time")

// limitedTransport makes the HTTP calls of one fetch, each under the rate limit, and turns failures into errors for users.
type limitedTransport struct {
	spec      Spec
	gate      *limit.Gate
	transport *http.Transport
	calls     int
	failure   error
}

func (r *remote) newTransport(ctx context.Context) (*limitedTransport, error) {
	c := &limitedTransport{spec: r.spec, transport: connect.NewTransport(answerTimeout)}
	c.transport.DisableCompression = false
	location, err := url.Parse(r.spec.Location)
	if err != nil {
		return nil, err
	}
	if r.spec.Limit == "" {
		c.gate = r.Limiter.OpenHost(strings.ToLower(location.Host))
		return c, nil
	}
	c.gate, err = r.Limiter.Open(ctx, r.spec.Limit)
	return c, err
}

func (c *limitedTransport) close(ctx context.Context) {
	c.gate.Close(ctx)
	c.transport.CloseIdleConnections()
}

func (c *limitedTransport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	defer func() { c.failure = err }()
	acquire := c.gate.Acquire
	if c.calls++; c.calls > 1 {
		acquire = c.gate.Wait // a snooze would start the fetch over, and under a tight limit never get further
	}
	slot, err := acquire(request.Context(), answerTimeout)
	if err != nil {
		return nil, err
	}
	defer slot.Release(request.Context())

	ctx, cancel := context.WithCancelCause(request.Context())
	watchdog := time.AfterFunc(time.Until(slot.Deadline), func() { cancel(errTimeout) })
	stop := func() { watchdog.Stop(); cancel(nil) }
	if response, err = c.transport.RoundTrip(request.WithContext(ctx)); err != nil {
		stop()
		return nil, fault.Unavailable.New("cannot reach %s (%w): check the URL, the network and any proxy", request.URL.Host, err)
	}
	watchdog.Reset(stallTimeout)
	response.Body = &watchedBody{response.Body, watchdog, stop}
	if err := c.statusError(response); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// statusError returns the error for a response that is not git's, with its remedy, or nil.
func (c *limitedTransport) statusError(response *http.Response) error {
	const giveToken = "put a token that may read it in SLUICE_SECRET_NAME, and give --token-secret NAME or, in a plan, token: ${secret:NAME}"
	location, status := c.spec.Location, response.StatusCode
	wait := connect.RetryAfter(response.Header)
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case wait > 0 && (status == http.StatusTooManyRequests || status == http.StatusForbidden):
		c.gate.Pause(response.Request.Context(), wait) // for the other plans under the limit too
		return worker.Snooze(wait)
	case status == http.StatusTooManyRequests:
		return fault.Unavailable.New("%s answered HTTP 429, too many calls: give its plan a lower limit", location)
	case (denied || status == http.StatusNotFound) && c.spec.Token != "" && response.Request.Header.Get("Authorization") == "":
		return fault.Forbidden.New("%s redirects to %s (HTTP %d), and a token does not follow to another server: give the new URL",
			location, response.Request.URL.Host, status)
	case denied && c.spec.Token == "":
		return fault.Forbidden.New("%s is private or does not exist (HTTP %d): check the URL, or %s", location, status, giveToken)
	case denied:
		return fault.Forbidden.New("%s refused the token (HTTP %d): check that %s is current and may read this repository; "+
			"for Bitbucket, Gitee or a deploy token of GitLab, set it to USER:TOKEN",
			location, status, c.spec.Token.Variable())
	case status == http.StatusNotFound && c.spec.Token != "":
		return fault.NotFound.New("the repository %s was not found (HTTP 404): check the URL, and that %s may read it", location, c.spec.Token.Variable())
	case status == http.StatusNotFound:
		return fault.NotFound.New("the repository %s was not found (HTTP 404): check the URL and, if it is private, %s", location, giveToken)
	case status >= http.StatusBadRequest:
		return fault.Unavailable.New("%s answered HTTP %d: try again when the server is well", location, status)
	case status == http.StatusOK && !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-upload-pack-"):
		return fault.Invalid.New("%s does not answer as a git repository does: give the URL that `git clone` takes", location)
	}
	return nil
}

// watchedBody cancels a response that stalls, but puts no limit on its total time.
type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
	stop     func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(stallTimeout)
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}
