package endpoint

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const (
	maxBodyBytes = 1 << 20
	// statusClientClosed is the status that nginx logs when the caller has disconnected.
	statusClientClosed = 499
)

// Answer serves a request under Prefix, and may set response headers. Its errors are safe to show to the caller.
func (s *Service) Answer(header http.Header, r *http.Request) (page Page, err error) {
	began, ctx := time.Now(), r.Context()
	// The body is read first, or a caller could keep a revoked grant by sending the body slowly.
	body, err := bodyOf(r)
	if err != nil {
		return page, err
	}
	c, err := s.current(ctx)
	if err != nil {
		return page, err
	}
	e, values, allowed := c.route(r.Method, segmentsOf(r.URL))
	if allowed != nil {
		header.Set("Allow", strings.Join(allowed, ", "))
		return page, fault.WrongMethod.New("this endpoint takes %s", allowed[0])
	} else if e == nil {
		return page, fault.NotFound.New("there is no such endpoint: %s lists them", Prefix+DocumentPath)
	}
	call := &call{Service: s, endpoint: e, values: values, header: header}
	status := http.StatusOK
	if page, err = call.answer(ctx, c, r, body); err != nil && ctx.Err() != nil {
		status, err = statusClientClosed, ctx.Err()
	} else if err != nil {
		err = call.conceal(ctx, err)
		status = fault.HTTPStatus(err)
	}
	s.Answered(e.name, call.app, status, time.Since(began))
	return page, err
}

func segmentsOf(u *url.URL) []string {
	segments := strings.Split(strings.TrimSuffix(strings.TrimPrefix(u.EscapedPath(), Prefix+"/"), "/"), "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // EscapedPath is valid
	}
	return segments
}

// call is one request to an endpoint.
type call struct {
	*Service
	endpoint *liveEndpoint
	values   paramValues
	header   http.Header
	app      string
	// queried is true once the query has started. From then on, an error may contain text from the database.
	queried bool
}

func (c *call) answer(ctx context.Context, catalogue *catalogue, r *http.Request, body []byte) (Page, error) {
	apps, err := c.identify(ctx, catalogue, r, body)
	if err != nil {
		return Page{}, err
	}
	a, err := authorize(apps, c.endpoint, r.Header.Get("Authorization") == "")
	if open, refused := authorize(catalogue.open, c.endpoint, true); err != nil && refused == nil { // the endpoint is public
		a, err = open, nil
	}
	if a != nil {
		c.app = a.name
	}
	if err != nil {
		return Page{}, err
	}
	wanted, err := c.bind(r, body)
	if err != nil {
		return Page{}, err
	}
	if err := c.limitRate(ctx, a.grants[c.endpoint]); err != nil {
		return Page{}, err
	}
	c.queried = true
	return c.endpoint.read(ctx, c.Service, wanted)
}

func bodyOf(r *http.Request) ([]byte, error) {
	if r.Body == http.NoBody {
		return nil, nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		return nil, fault.TooLarge.New("the body is over the limit of 1 MiB")
	} else if err != nil {
		return nil, fault.Usage.New("the body was cut short")
	}
	return body, nil
}

func (c *call) bind(r *http.Request, body []byte) (wanted connection.Page, err error) {
	for name, texts := range r.URL.Query() {
		for _, text := range texts {
			err = errors.Join(err, c.values.add(name, text))
		}
	}
	switch {
	case err != nil:
	case len(body) > 0 && r.Method != http.MethodPost:
		err = fault.Usage.New("a GET has its parameters in the query, and no body")
	case len(body) > 0:
		err = c.values.addBody(&c.endpoint.Spec, body)
	}
	if err != nil {
		return wanted, err
	}
	return c.values.bind(c.endpoint, c.endpoint.connections.Zone)
}

func (c *call) limitRate(ctx context.Context, g *grant) error {
	if g.gate == nil {
		return nil
	}
	wait, err := g.gate.Admit(ctx)
	if err != nil || wait == 0 {
		return err
	}
	c.header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	return fault.TooMany.New("the app may make %s in %s", english.Plural(g.Rate.Calls, "call", ""), g.Rate.Per)
}

// conceal returns an error unchanged if it is safe for the caller to see. It logs any other error, and returns a reference to the log
// entry.
func (c *call) conceal(ctx context.Context, err error) error {
	kind := fault.KindOf(err)
	if kind == fault.Usage || kind == fault.Timeout || errors.Is(err, connect.ErrBusy) || !c.queried && !fault.Transient(err) {
		return err
	}
	reference := models.NewID()
	c.Log.ErrorContext(ctx, "an endpoint failed", "endpoint", c.endpoint.name, "app", c.app, "reference", reference, "error", c.Redact(err.Error()))
	if fault.Transient(err) && connection.CauseOf(err) == connection.Transient && !connection.IsReadOnlyViolation(err) {
		return fault.Unavailable.New("the service is unavailable; its log has the reference %s", reference)
	}
	return fault.Internal.New("the endpoint has failed; its log has the reference %s", reference)
}
