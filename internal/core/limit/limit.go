// Package limit enforces rate limits: a receiver gets at most so many calls in any span of time, from all workers together.
//
// The limit is a sliding log in Redis, on Redis's clock. Fixed windows and GCRA would both let twice the allowance through in
// one span. A call holds its slot until one span after it has ended, so that network delays cannot bunch calls at the
// receiver. Admission reserves the slot until the call's deadline, and the end of the call shortens the reservation. So the
// calls of a dead worker still count.
//
// Redis may lose the log, by a flush, a restart, a failover or an eviction. PostgreSQL therefore keeps a bound: the latest time
// until which the log may hold a slot. A limit whose log is missing stays closed until that time.
package limit

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
)

// KindName is the name of the kind Limit.
const KindName = "Limit"

// maxCalls bounds the log, which takes about 100 bytes of Redis's memory for each call.
const maxCalls = 1_000_000

const hostPrefix = "host:"

// Rate is so many calls in any span of a length.
type Rate struct {
	Calls int             `json:"calls"`
	Per   timing.Duration `json:"per"`
}

// Check reports the problems of a rate whose fields are under place.
func (r Rate) Check(c *resource.Checker, place string) {
	if r.Calls < 1 || r.Calls > maxCalls {
		c.Problem(place+"calls", "it must be from 1 to %d", maxCalls)
	}
	if r.Per.Value() < time.Millisecond {
		c.Problem(place+"per", "it needs a length of time of 1ms or more, such as 1m")
	}
}

// Spec is the spec of a Limit.
type Spec struct {
	Rate
	// Smooth spreads the calls evenly over the span.
	Smooth bool `json:"smooth,omitempty"`
}

// Kind is the kind Limit.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{Name: KindName, Writer: access.Admin, Check: func(spec *Spec, c *resource.Checker) { spec.Check(c, "") }}
}

// Limiter opens gates.
type Limiter struct {
	DB    *bun.DB
	Redis connect.Redis
	// Waited, if set, is told of each call that a limit has held up or put off, and for how long.
	Waited func(limit string, wait time.Duration)

	mu     sync.Mutex
	queues map[string]*waitQueue
}

// Open returns a gate on the Limit of that name, as it is now.
func (l *Limiter) Open(ctx context.Context, name string) (*Gate, error) {
	spec, err := resource.Load[Spec](ctx, l.DB, KindName, name)
	if err != nil {
		return nil, err
	}
	gate := l.gate(strings.ToLower(name), spec.Calls, spec.Per.Value())
	gate.smooth = spec.Smooth
	return gate, nil
}

// OpenHost returns a gate on the built-in limit of a remote host: 20 calls in 5 seconds.
func (l *Limiter) OpenHost(host string) *Gate { return l.gate(hostPrefix+host, 20, 5*time.Second) }

// waited reports a wait to the metrics. All hosts share one name, because they are not resources and nothing bounds their number.
func (g *Gate) waited(wait time.Duration) {
	name := g.name
	if strings.HasPrefix(name, hostPrefix) {
		name = "(hosts)"
	}
	if g.limiter.Waited != nil {
		g.limiter.Waited(name, wait)
	}
}
