package connect

import (
	"context"
	"sync/atomic"
	"time"
)

// Share names a part of a pool's connections. Work takes its connections from the share that its context names, so that
// no kind of work can use up those of another.
type Share int

// The shares. Those from Leases on are the engine's, and may also take a free connection of Tasks.
const (
	Tasks      Share = iota // handlers, commands, the Go client, and any context that names no share
	Callers                 // HTTP requests
	Monitoring              // /metrics
	Readiness               // /readyz, which has no connection of its own and takes a free one of Monitoring or Callers
	Leases                  // renewing leases
	Recovery                // expiring leases and ending sessions, which frees the locks that the others wait for
	Loops                   // the scheduler, dispatching, reconciling and pruning
	Attempts                // claiming tasks and recording their ends
	shareCount
)

// The sizes of a pool.
const (
	MinPoolSize     = 12
	DefaultPoolSize = 20
)

// maxNesting is how many transactions one tracker may have open and still be sure of another connection.
const maxNesting = 2

// admittedWait replaces callerWait for a request that has had a connection before. Refusing it would waste what it has done.
const admittedWait = 15 * time.Second

// ShareSizes returns how many connections each share has in a pool of that size. The remaining maxNesting connections are spares.
func ShareSizes(poolSize int) [shareCount]int {
	sizes := [shareCount]int{Callers: poolSize / 5, Monitoring: 1, Leases: 1, Recovery: 1, Loops: 1, Attempts: 2}
	rest := poolSize - maxNesting
	for _, size := range sizes {
		rest -= size
	}
	sizes[Tasks] = rest
	return sizes
}

type (
	shareKey    struct{}
	trackerKey  struct{}
	downloadKey struct{}
)

// WithShare returns a context whose connections come from that share.
func WithShare(ctx context.Context, share Share) context.Context {
	return context.WithValue(ctx, shareKey{}, share)
}

func shareOf(ctx context.Context) Share {
	share, _ := ctx.Value(shareKey{}).(Share)
	return share
}

// IsCaller reports whether ctx is that of an HTTP request.
func IsCaller(ctx context.Context) bool { return shareOf(ctx) == Callers }

// AsDownload marks a context whose connection an HTTP caller can hold for as long as it likes. Downloads get at most half of the
// callers' share.
func AsDownload(ctx context.Context) context.Context {
	return context.WithValue(ctx, downloadKey{}, true)
}

// tracker records what one HTTP request, attempt or transaction has done with the pool.
type tracker struct {
	transactions atomic.Int32 // those that are open
	admitted     atomic.Bool  // it has had a connection
	committed    atomic.Bool  // see MayHaveCommitted
}

// TrackTransactions returns a context with a tracker, unless ctx has one. Work that has a tracked transaction open and needs
// another connection may take a spare one. Without spares, transactions that together hold a whole share would deadlock.
func TrackTransactions(ctx context.Context) context.Context {
	if ctx.Value(trackerKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, trackerKey{}, &tracker{})
}

func trackerOf(ctx context.Context) *tracker {
	if found, ok := ctx.Value(trackerKey{}).(*tracker); ok {
		return found
	}
	return &tracker{}
}

// MayHaveCommitted reports whether a transaction that could write has committed under ctx's tracker, or has had no answer to its
// commit.
func MayHaveCommitted(ctx context.Context) bool { return trackerOf(ctx).committed.Load() }

// shares decides who gets a pool's next connection.
type shares struct {
	places [shareCount]Semaphore
	// spares has one connection for the trackers with one open transaction, and one for those with more.
	spares [maxNesting]Semaphore
	// newcomers lets only one new request at a time queue for Callers, so that requests which have begun go first.
	newcomers Semaphore
	downloads Semaphore
}

func newShares(poolSize int) *shares {
	sizes := ShareSizes(poolSize)
	s := &shares{newcomers: NewSemaphore(1), downloads: NewSemaphore(sizes[Callers] / 2)}
	for share, size := range sizes {
		s.places[share] = NewSemaphore(size)
	}
	for i := range s.spares {
		s.spares[i] = NewSemaphore(1)
	}
	return s
}

// admit waits for a place in ctx's share. Call release once, after giving the connection back.
func (s *shares) admit(ctx context.Context, t *tracker) (release func(), err error) {
	var download Semaphore
	if IsCaller(ctx) && ctx.Value(downloadKey{}) != nil {
		download = s.downloads
	}
	if err := download.Acquire(ctx); err != nil {
		return nil, err
	}
	place, err := s.acquire(ctx, t)
	if err != nil {
		download.Release()
		return nil, err
	}
	t.admitted.Store(true)
	return func() { place.Release(); download.Release() }, nil
}

func (s *shares) acquire(ctx context.Context, t *tracker) (Semaphore, error) {
	share := shareOf(ctx)
	if share == Readiness { // a slow scrape must not make the process look unready
		return acquireAny(ctx, s.places[Monitoring], s.places[Callers], nil)
	}
	if s.places[share].tryAcquire() {
		return s.places[share], nil
	}
	var borrowed, spare Semaphore
	if share >= Leases {
		borrowed = s.places[Tasks]
	}
	if open := int(t.transactions.Load()); open > 0 {
		spare = s.spares[min(open, maxNesting)-1]
	}
	isNew, limit := share == Callers && !t.admitted.Load(), admittedWait
	if isNew {
		limit = callerWait
	}
	ctx, cancel := limitWait(ctx, limit)
	defer cancel()
	if isNew {
		if _, err := acquireAny(ctx, s.newcomers, nil, nil); err != nil {
			return nil, err
		}
		defer s.newcomers.Release()
	}
	return acquireAny(ctx, s.places[share], borrowed, spare)
}
