package settings

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/ownserver"
)

// Servers are the PostgreSQL and the Redis that a process uses.
type Servers struct {
	DatabaseURL, RedisURL string

	own *ownserver.Servers
}

// Own reports whether Sluice runs its own servers.
func (s Settings) Own() bool { return s.DatabaseURL == "" && s.RedisURL == "" }

// Servers returns the servers that the settings name or, where they name none, Sluice's own, up until Close.
func (s Settings) Servers(ctx context.Context, log *slog.Logger) (*Servers, error) {
	// Half of each would let machines that share a database each have a queue and a limit of their own.
	const both = "%s is set and %s is not: set both, or neither for Sluice to run its own servers"
	switch {
	case s.DatabaseURL != "" && s.RedisURL != "":
		return &Servers{DatabaseURL: s.DatabaseURL, RedisURL: s.RedisURL}, nil
	case s.DatabaseURL != "":
		return nil, fault.Usage.New(both, "SLUICE_DATABASE_URL", "SLUICE_REDIS_URL")
	case s.RedisURL != "":
		return nil, fault.Usage.New(both, "SLUICE_REDIS_URL", "SLUICE_DATABASE_URL")
	case s.DataDir == "":
		return nil, fault.Usage.New("HOME is not set: set SLUICE_DATA_DIR to the folder for Sluice's own servers")
	}
	failed := s.Abort
	if failed == nil {
		failed = func(cause error) { log.ErrorContext(ctx, "Sluice's own servers cannot go on", "error", cause) }
	}
	own, err := ownserver.Open(ctx, s.DataDir, log, failed)
	if err != nil {
		return nil, err
	}
	return &Servers{own.Postgres.URL(), own.Redis.URL(), own}, nil
}

// Close stops Sluice's own servers, unless another process needs them.
func (s *Servers) Close() error {
	if s.own == nil {
		return nil
	}
	return s.own.Close()
}

// CacheDir holds what can be fetched again.
func (s Settings) CacheDir() string {
	if s.DataDir == "" { // a service with outside servers needs no home
		return filepath.Join(os.TempDir(), "sluice-cache-"+strconv.Itoa(os.Geteuid()))
	}
	return filepath.Join(s.DataDir, "cache")
}
