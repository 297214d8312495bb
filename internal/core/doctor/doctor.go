// Package doctor checks that the servers suit Sluice, and that there are processes for the work that is waiting.
// It continues if a server is down. It changes nothing, except that it sets up the users' role as any use of that role does.
package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/secret"
)

// Health is the result of a check.
type Health string

// The results of a check.
const (
	OK      Health = "ok"
	Warning Health = "warning" // Sluice runs, but something needs a look
	Failed  Health = "failed"
)

// Check is the result of one check.
type Check struct {
	Name   string `json:"name"`
	Health Health `json:"status"`
	// Detail says what was found and, unless all is well, what to do.
	Detail string `json:"detail"`
}

// Findings are all the checks, and the worst of their results.
type Findings struct {
	Health Health  `json:"status"`
	Checks []Check `json:"checks"`
}

func (f *Findings) add(name string, health Health, format string, args ...any) {
	f.Checks = append(f.Checks, Check{name, health, fmt.Sprintf(format, args...)})
	if health != OK && f.Health != Failed {
		f.Health = health
	}
}

// Doctor checks an installation's servers. It opens its own connections.
type Doctor struct {
	DatabaseURL, UserSQLURL, RedisURL string
	Secrets                           secret.Store
	Greeters                          map[connection.Driver]Greeter
	// Examiners are those of the features.
	Examiners []Examiner
	// PoolSize and Concurrency are the settings from which a worker's connections follow.
	PoolSize, Concurrency int
	// Links describe, by their schemes, the URLs that connect.LinkOf does not know.
	Links map[string]func(url string) (connect.Link, error)
}

// Examine runs every check.
func (d Doctor) Examine(ctx context.Context) Findings {
	f := Findings{Health: OK}
	f.settingLinks(d)
	if err := f.redis(ctx, d.RedisURL); err != nil {
		f.add("redis", Failed, "%s", err)
	}
	if err := f.postgres(ctx, d); err != nil {
		f.add("postgresql", Failed, "%s", err)
	}
	return f
}

// Examiner lists the checks of a feature's own. It runs only on a database whose schema is up to date.
type Examiner func(ctx context.Context, db *bun.DB, connections *connection.Service) ([]func(context.Context) Check, error)

// At returns a copy of the doctor that checks those servers.
func (d Doctor) At(databaseURL, redisURL string) Doctor {
	d.DatabaseURL, d.RedisURL = databaseURL, redisURL
	return d
}

func (f *Findings) features(ctx context.Context, db *bun.DB, d Doctor) (err error) {
	for _, examine := range d.Examiners {
		checks, listErr := examine(ctx, db, &connection.Service{Secrets: d.Secrets, DatabaseURL: d.DatabaseURL})
		f.addConcurrently(ctx, d, len(checks), func(ctx context.Context, i int) Check { return checks[i](ctx) })
		err = errors.Join(err, listErr)
	}
	return err
}
