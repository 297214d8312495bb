package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/hibiken/asynqmon"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/shell/api"
)

// maxQueueReads leaves most of the connections to Redis to the engine.
const maxQueueReads = 8

// queues returns asynqmon's handler. It is read-only, since its buttons would change Redis without changing PostgreSQL.
func (s *Server) queues() http.Handler {
	monitor := asynqmon.New(asynqmon.Options{RootPath: "/queues", RedisConnOpt: connect.SharedRedis{Client: s.Redis}, ReadOnly: true})
	reading := connect.NewSemaphore(maxQueueReads)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		actor, err := s.API.Tokens.Actor(r)
		if err == nil {
			err = actor.Require(roleFor(r))
		}
		if err == nil {
			if err = reading.Acquire(r.Context()); err == nil {
				defer reading.Release()
			}
		}
		switch {
		case errors.Is(err, token.ErrUnknown) && strings.Contains(r.Header.Get("Accept"), "text/html"):
			http.Redirect(w, r, "/sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
		case err != nil:
			s.API.WriteError(w, r, err)
		case r.Method != http.MethodGet:
			w.Header().Set("Allow", http.MethodGet)
			api.WriteProblem(w, http.StatusMethodNotAllowed, "asynqmon is read-only here: use the console, the API or the command line")
		default:
			// Its page has inline scripts and styles. The policy blocks its requests to Google for fonts.
			w.Header().Set("Content-Security-Policy", "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'")
			w.Header()["X-Content-Type-Options"] = nil // it sends its styles as plain text
			filtered := &failureFilter{ResponseWriter: w}
			if monitor.ServeHTTP(filtered, r); filtered.failure != nil {
				s.API.WriteError(w, r, fmt.Errorf("asynqmon: %s", filtered.failure))
			}
		}
	})
}

// roleFor returns the role that a request to asynqmon needs. Its page about Redis shows the server's address.
func roleFor(r *http.Request) access.Role {
	if r.URL.Path == "/queues/api/redis_info" {
		return access.Admin
	}
	return access.Viewer
}

// failureFilter holds back asynqmon's answers with the status 500, whose texts quote Redis's address.
type failureFilter struct {
	http.ResponseWriter
	failure *strings.Builder // nil unless the request has failed
}

func (f *failureFilter) WriteHeader(status int) {
	if status == http.StatusInternalServerError {
		f.failure = new(strings.Builder)
		return
	}
	f.ResponseWriter.WriteHeader(status)
}

func (f *failureFilter) Write(p []byte) (int, error) {
	if f.failure != nil {
		return f.failure.Write(p)
	}
	return f.ResponseWriter.Write(p)
}
