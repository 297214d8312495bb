package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/conceal"
	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/fault"
)

// Visit is one request to the console, with its actor and its locale.
type Visit struct {
	*Console
	Context context.Context //nolint:containedctx // the request's
	Writer  http.ResponseWriter
	Request *http.Request
	Actor   access.Actor
	Locale  *Locale
	// answer is what has been sent, or nil.
	answer *submission.Answer
}

func (v *Visit) serve(r Route) (err error) {
	if r.role != anybody {
		if v.Actor, err = v.Tokens.Actor(v.Request); err != nil {
			return err
		}
	}
	require := v.Actor.Require
	if r.forTenants {
		require = v.Actor.RequireInTenant
	}
	if err := require(r.role); err != nil {
		return err
	}
	if v.Request.ContentLength > r.bodyBytes {
		return &http.MaxBytesError{Limit: r.bodyBytes}
	}
	// The body is replaced only after those checks. Otherwise net/http would wait for a body that the client sends only after a 100 Continue.
	v.Request.Body = http.MaxBytesReader(v.Writer, v.Request.Body, r.bodyBytes)
	if err := v.Request.ParseForm(); err != nil {
		return fault.Usage.New("the form does not read: %w", err)
	}
	if !r.repeatable {
		return v.handleOnce(r.handle)
	}
	return r.handle(v)
}

func (v *Visit) fail(err error) {
	var (
		status  int
		message string
	)
	tooLarge, over := errors.AsType[*http.MaxBytesError](err)
	switch {
	case errors.Is(err, token.ErrUnknown) && v.Request.Method == http.MethodGet:
		v.Redirect("/sign-in?next=" + url.QueryEscape(v.Request.URL.RequestURI()))
		return
	case errors.Is(err, token.ErrUnknown) && v.Request.URL.Path == "/sign-out" && v.sentByForm():
		v.Redirect("/sign-in") // an earlier submission has ended the session
		return
	case over:
		status, message = http.StatusRequestEntityTooLarge, v.Say("What was sent is over the limit of %s.", FormatBytes(tooLarge.Limit))
	default:
		status, message = conceal.Answer(v.Context, v.Log.With("route", v.Request.Pattern), v.Request.Method, err)
		message = v.Redact(message)
	}
	if v.ShowWithStatus(status, "error", "", message) != nil {
		http.Error(v.Writer, message, status)
	}
}

// sentByForm reports whether a small request that serve has not read came from one of the console's forms.
func (v *Visit) sentByForm() bool {
	v.Request.Body = http.MaxBytesReader(v.Writer, v.Request.Body, SmallFormBytes)
	return v.Request.PostFormValue(pageIDField) != ""
}

// Form returns a field of the query or of the posted form.
func (v *Visit) Form(name string) string { return v.Request.Form.Get(name) }

// Redirect answers with a 303 to a path.
func (v *Visit) Redirect(path string) {
	v.send(&submission.Answer{Status: http.StatusSeeOther, Location: path})
}

// send writes a redirect or a page.
func (v *Visit) send(answer *submission.Answer) {
	if v.answer = answer; answer.Location != "" {
		http.Redirect(v.Writer, v.Request, answer.Location, answer.Status)
		return
	}
	if answer.Status == http.StatusServiceUnavailable {
		v.Writer.Header().Set("Retry-After", conceal.RetryAfter)
	}
	v.Writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.Writer.WriteHeader(answer.Status)
	_, _ = v.Writer.Write(answer.Page) // an error means that the browser has gone
}

// RedirectOrFail returns err if there is one, and otherwise redirects to a path.
func (v *Visit) RedirectOrFail(path string, err error) error {
	if err == nil {
		v.Redirect(path)
	}
	return err
}

// ErrNoSuchVerb is the error of a route whose {verb} is unknown.
var ErrNoSuchVerb = fault.NotFound.New("there is no such action")
