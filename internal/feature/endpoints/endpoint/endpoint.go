// Package endpoint serves users' queries over HTTP, to the apps that have a grant.
//
// A request asks Sluice's own tables nothing: each server keeps a catalogue, which it uses only for a short time after it
// has read it. A change of resources waits out that time before it returns, so the next request sees the change on every
// server.
//
// Queries have pools of their own, so slow ones starve neither the engine nor scripts. A caller is told nothing that a
// database has said.
package endpoint

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/zone"
)

// Prefix is where endpoints are served.
const Prefix = "/data"

// Service has the operations of this package.
type Service struct {
	DB *bun.DB
	// Connections lends it pools that are apart from every other service's.
	Connections *connection.Service
	// Timezone, if set, overrides the installation's zone.
	Timezone zone.Name
	Limiter  *limit.Limiter
	Log      *slog.Logger
	Redact   func(string) string
	// Answered is told of each request that has named an endpoint. app is "" where it had none.
	Answered func(endpoint, app string, status int, took time.Duration)

	refreshing sync.Mutex
	catalogue  atomic.Pointer[catalogue]
	// running has a semaphore for each endpoint, which outlasts the catalogue that its queries began under.
	running sync.Map
	// failing keeps an outage to one line of the log.
	failing atomic.Bool
	// swept is when old nonces were last deleted, in Unix seconds.
	swept atomic.Int64
}
