// Package settings reads Sluice's environment variables, and finds the servers that they name.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
)

const (
	maxConcurrency = 1000
	// The default number of connections is Concurrency plus connectionsBesideSlots, up to maxDefaultConnections.
	connectionsBesideSlots = 12
	maxDefaultConnections  = 40
)

// Settings are those of one process.
type Settings struct {
	DatabaseURL string `env:"SLUICE_DATABASE_URL"`
	RedisURL    string `env:"SLUICE_REDIS_URL"`
	// DatabaseConnections is the size of the pool on that database. Read replaces 0 by a size that suits Concurrency.
	DatabaseConnections int `env:"SLUICE_DATABASE_CONNECTIONS"`
	// UserSQLURL names the role for users' tables and SQL in that database, where Sluice may not create one.
	UserSQLURL string `env:"SLUICE_USER_SQL_URL"`
	// DataDir holds Sluice's own servers, where no URL names others, and the copies of git remotes.
	DataDir string `env:"SLUICE_DATA_DIR"`
	// Timezone, if set, overrides the installation's zone in this process.
	Timezone zone.Name `env:"SLUICE_TIMEZONE"`
	// FileBudget is how many bytes of merged files stay stored. 0 keeps all.
	FileBudget Bytes `env:"SLUICE_FILE_BUDGET" envDefault:"10GiB"`
	// Retention is how long runs, tasks and deliveries are kept once they have ended.
	Retention Retention `env:"SLUICE_RETENTION" envDefault:"30d"`
	// PublicURL is where others reach the server: for the links in notices, and for extractors' callbacks.
	PublicURL string `env:"SLUICE_PUBLIC_URL"`

	Concurrency int           `env:"SLUICE_CONCURRENCY" envDefault:"8"`
	Lease       time.Duration `env:"SLUICE_LEASE" envDefault:"15s"`
	// Grace is how long running tasks may go on after SIGTERM. The default leaves time to record them within Docker's ten seconds.
	Grace time.Duration `env:"SLUICE_SHUTDOWN_GRACE" envDefault:"5s"`

	LogLevel  slog.Level `env:"SLUICE_LOG_LEVEL" envDefault:"info"`
	LogFormat string     `env:"SLUICE_LOG_FORMAT" envDefault:"text"`

	Secrets secret.Store
	// Abort, if set, ends the command when Sluice's own servers cannot go on. Without it, the cause is only logged.
	Abort func(cause error)
}

// Bytes is a size, written as 500MB or 10GiB.
type Bytes int64

// UnmarshalText validates the text.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 500MB or 10GiB", text)
	}
	*b = Bytes(size)
	return nil
}

// Retention is a length of time, such as 30d, or 0 for ever.
type Retention time.Duration

// UnmarshalText validates the text.
func (r *Retention) UnmarshalText(text []byte) error {
	var length timing.Duration
	if err := length.UnmarshalText(text); err != nil && string(text) != "0" {
		return fmt.Errorf("%w, or 0 to keep all", err)
	}
	*r = Retention(length.Value())
	return nil
}

// Read returns the settings in an environment.
func Read(environment map[string]string) (Settings, error) {
	s, err := env.ParseAsWithOptions[Settings](env.Options{Environment: environment})
	if bad, ok := errors.AsType[env.ParseError](err); ok {
		field, _ := reflect.TypeFor[Settings]().FieldByName(bad.Name)
		return s, fault.Usage.New("%s: %w", field.Tag.Get("env"), bad.Err)
	}
	if err != nil {
		return s, err
	}
	s.Secrets = secret.FromEnv(environment)
	if data := dataHome(environment); s.DataDir == "" && data != "" {
		s.DataDir = filepath.Join(data, "sluice")
	}
	if s.DatabaseConnections == 0 {
		s.DatabaseConnections = min(max(s.Concurrency+connectionsBesideSlots, connect.DefaultPoolSize), maxDefaultConnections)
	}
	return s, s.check()
}

func dataHome(environment map[string]string) string {
	if environment["HOME"] == "" {
		return environment["XDG_DATA_HOME"]
	}
	return cmp.Or(environment["XDG_DATA_HOME"], filepath.Join(environment["HOME"], ".local", "share"))
}

func (s Settings) check() error {
	switch public, err := url.Parse(s.PublicURL); {
	case s.PublicURL != "" && (err != nil || public.Host == "" || public.User != nil || !strings.HasPrefix(public.Scheme, "http")):
		return fault.Usage.New("SLUICE_PUBLIC_URL must be an address such as https://sluice.example.com")
	case s.Concurrency < 1 || s.Concurrency > maxConcurrency:
		return fault.Usage.New("SLUICE_CONCURRENCY must be from 1 to %d", maxConcurrency)
	case s.DatabaseConnections < connect.MinPoolSize:
		return fault.Usage.New("SLUICE_DATABASE_CONNECTIONS must be at least %d, since some connections are kept for the engine", connect.MinPoolSize)
	case s.Lease < time.Second || s.Lease > time.Hour:
		return fault.Usage.New("SLUICE_LEASE must be from 1s to 1h")
	case s.Grace < 0:
		return fault.Usage.New("SLUICE_SHUTDOWN_GRACE cannot be negative")
	case s.LogFormat != "text" && s.LogFormat != "json":
		return fault.Usage.New("SLUICE_LOG_FORMAT must be text or json")
	}
	return nil
}

// Servers are the PostgreSQL and the Redis that a process uses.
type Servers struct {
	DatabaseURL, RedisURL string

	own *ownserver.Servers
}

// Own reports whether Sluice runs its own servers.
func (s Settings) Own() bool { return s.DatabaseURL == "" && s.RedisURL == "" }

// Servers returns the servers that the settings name. If they name none, it starts Sluice's own, which stay up until Close.
func (s Settings) Servers(ctx context.Context, log *slog.Logger) (*Servers, error) {
	// With only one URL set, machines that share a database would each have their own queue and rate limits.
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

// CacheDir returns the folder for data that can be fetched again.
func (s Settings) CacheDir() string {
	if s.DataDir == "" { // a service with outside servers needs no home
		return filepath.Join(os.TempDir(), "sluice-cache-"+strconv.Itoa(os.Geteuid()))
	}
	return filepath.Join(s.DataDir, "cache")
}
