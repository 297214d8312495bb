// Package server serves HTTP. Every role serves its metrics and its health, and the role server adds the API, the console and
// asynqmon.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/api"
)

const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 10 * time.Minute // for an upload
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 2 * time.Second
)

// Listen opens an address. It is separate from Serve, so that an address in use is reported before any work starts.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fault.Unavailable.New("%w: give another HOST:PORT with --listen", err)
	}
	return listener, nil
}

// withShare has each request take its database connections from the callers' share, and tracks its transactions.
func withShare(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		share := connect.Callers
		if r.URL.Path == "/readyz" {
			share = connect.Readiness
		}
		handler.ServeHTTP(w, r.WithContext(connect.TrackTransactions(connect.WithShare(r.Context(), share))))
	})
}

// Serve handles requests until ctx ends, and then lets those in flight finish for up to drainTimeout.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: withShare(handler), ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(draining); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

const (
	readyTimeout = 2 * time.Second
	// Scrapes need no token and read the database, so only a few may be under way.
	maxScrapes = 4
)

// Server builds a process's HTTP handlers.
type Server struct {
	DB      *bun.DB
	Redis   connect.Redis
	Metrics prometheus.Gatherer
	// API authenticates asynqmon's callers, and writes their errors.
	API api.Config
	// Mounts are the API, the console and the features' own handlers, by their patterns. Each is made only by a process that serves it.
	Mounts map[string]func() http.Handler
}

// Monitoring returns the routes that every role serves without a token.
func (s *Server) Monitoring() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if reason := s.notReady(ctx); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// notReady says why the process cannot work, or returns "". Anybody may read the reason, so it quotes no server's error.
func (s *Server) notReady(ctx context.Context) string {
	if err := connect.PingPostgres(ctx, s.DB); errors.Is(err, connect.ErrPostgresReadOnly) {
		return connect.ErrPostgresReadOnly.Error()
	} else if err != nil {
		return "PostgreSQL does not answer"
	}
	switch err := connect.PingRedis(ctx, s.Redis); {
	case err == nil:
		return ""
	case errors.Is(err, connect.ErrRedisFull):
		return connect.ErrRedisFull.Error()
	case errors.Is(err, connect.ErrRedisReadOnly):
		return connect.ErrRedisReadOnly.Error()
	default:
		return "Redis does not answer"
	}
}

// All returns the routes of Monitoring, with the API, the console and asynqmon.
func (s *Server) All() http.Handler {
	mux := s.Monitoring()
	for pattern, handler := range s.Mounts {
		mux.Handle(pattern, handler())
	}
	mux.Handle("/queues/", s.queues())

	// A browser says where a request comes from, so another site's page cannot use the session's cookie.
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		api.WriteProblem(w, http.StatusForbidden, "the request came from another site's page")
	}))
	protected := protection.Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if err := checkQuery(r.URL.RawQuery); err != nil {
			api.WriteProblem(w, http.StatusBadRequest, "the query does not read: "+err.Error())
			return
		}
		protected.ServeHTTP(w, r)
	})
}

// checkQuery refuses a malformed query string. net/http would silently drop the bad parameter, and a list without its filter
// selects everything. It also refuses text that PostgreSQL cannot store.
func checkQuery(raw string) error {
	if _, err := url.ParseQuery(raw); err != nil {
		return err
	}
	if text, err := url.QueryUnescape(raw); err != nil || connect.Text(text) != text {
		return errors.New("it holds a NUL, or is not UTF-8")
	}
	return nil
}
