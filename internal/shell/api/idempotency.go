package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	keyHeader   = "Idempotency-Key"
	maxKeyBytes = 255
	// The operation of this route stores the key itself, in its transaction.
	enqueuePattern = "POST /api/tasks"
	// The answer of this route is a secret, and is not stored.
	createTokenPattern = "POST /api/tokens" //nolint:gosec // it is a route
)

var (
	errBadKey     = fault.Usage.New("a request may have one %s, of 1 to %d bytes", keyHeader, maxKeyBytes)
	errUnanswered = fault.Conflict.New(
		"the first request with this %s has had no answer: check whether it took effect before you send it with a new key", keyHeader)
	errTokenShown = fault.Conflict.New(
		"the first request with this %s created a token, which is shown only once: revoke it, and create another with a new key", keyHeader)
)

// serveIdempotent serves a request. If it has an Idempotency-Key and changes something, each repeat gets the same answer.
func (a *Router) serveIdempotent(w http.ResponseWriter, r *http.Request, actor access.Actor, pattern string, next http.Handler) error {
	keys := r.Header.Values(keyHeader)
	switch {
	case len(keys) == 0 || r.Method == http.MethodGet || r.Method == http.MethodHead:
		next.ServeHTTP(w, r)
		return nil
	case len(keys) > 1 || keys[0] == "" || len(keys[0]) > maxKeyBytes:
		return errBadKey
	case pattern == enqueuePattern:
		next.ServeHTTP(w, r)
		return nil
	}

	// The body is hashed as it is read, because it may be a large upload.
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q ", r.Method, r.URL.RequestURI())
	body := io.TeeReader(r.Body, hash)
	content := func() []byte {
		_, _ = io.Copy(io.Discard, io.LimitReader(body, a.largestBody+1)) // a body that breaks off differs from the whole one
		return hash.Sum(nil)
	}
	first := &bufferedResponse{ResponseWriter: w}
	repeated, err := submission.Once(r.Context(), a.DB, submission.KeyDigest(actor, keys[0]), func(ctx context.Context) *submission.Answer {
		request := r.WithContext(ctx)
		request.Body = io.NopCloser(body)
		if next.ServeHTTP(first, request); !connect.MayHaveCommitted(ctx) {
			return nil
		}
		answer := &submission.Answer{Status: first.status, Page: first.body.Bytes(), Content: content()}
		if pattern == createTokenPattern {
			answer.Page = nil
		}
		return answer
	})
	switch {
	case first.status != 0:
		if err != nil {
			a.Log.ErrorContext(r.Context(), "a request was answered, but a repeat of it may not be", "route", pattern, "error", err)
		}
		writeAnswer(w, first.status, first.body.Bytes())
	case errors.Is(err, submission.ErrUnanswered):
		return errUnanswered
	case err != nil:
		return err
	case !bytes.Equal(repeated.Content, content()):
		return submission.ErrKeyReused
	case pattern == createTokenPattern:
		return errTokenShown
	default:
		writeAnswer(w, repeated.Status, repeated.Page)
	}
	return nil
}

func writeAnswer(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	if status >= http.StatusBadRequest {
		w.Header().Set("Content-Type", problemType)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:gosec // it is JSON; and the caller may have gone
}

// bufferedResponse buffers a status and a body, so that they can be stored before they are sent.
type bufferedResponse struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (h *bufferedResponse) WriteHeader(status int) { h.status = status }

func (h *bufferedResponse) Write(p []byte) (int, error) {
	if h.status == 0 {
		h.status = http.StatusOK
	}
	return h.body.Write(p)
}

// Unwrap lets a route set the deadline of its body.
func (h *bufferedResponse) Unwrap() http.ResponseWriter { return h.ResponseWriter }
