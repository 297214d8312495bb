// Package server answers HTTP: the metrics and the health of any process, and for a server the API and the console.
package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 10 * time.Minute // for an upload
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 2 * time.Second
)

// Listen opens an address, so that one that is taken is reported before any work starts.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fault.Unavailable.New("%w: give another HOST:PORT with --listen", err)
	}
	return listener, nil
}

// withShare gives each request the connections that are kept for callers, or those for monitoring.
func withShare(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		share := connect.Callers
		if r.URL.Path == "/readyz" {
			share = connect.Readiness
		}
		handler.ServeHTTP(w, r.WithContext(connect.TrackTransactions(connect.WithShare(r.Context(), share))))
	})
}

// Serve answers until ctx ends.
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
