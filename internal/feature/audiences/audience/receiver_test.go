package audience_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

// call is what a receiver saw.
type call struct {
	Type string
	Data struct {
		Audience, Key string
		Sequence      int64
		Record, Ext   map[string]any
	}

	path, id string
	header   http.Header
	body     []byte
	at       time.Time
	earlier  int // calls with its id
}

// String is such as "entered 7", or "entered/crm 7" at a path.
func (c call) String() string {
	return strings.TrimPrefix(c.Type, "audience.") + strings.TrimSuffix(c.path, "/") + " " + c.Data.Key
}

func (c call) number() int {
	n, _ := strconv.Atoi(c.Data.Key) // 0 for a key that is none
	return n
}

type answer func(context.Context, http.ResponseWriter, call)

// failing answers with a status the calls that are picked.
func failing(status int, picked func(call) bool) answer {
	return func(_ context.Context, w http.ResponseWriter, c call) {
		if picked(c) {
			w.WriteHeader(status)
		}
	}
}

func always(call) bool { return true }

func hanging(ctx context.Context, _ http.ResponseWriter, _ call) { <-ctx.Done() }

func askForPause(w http.ResponseWriter, seconds string) {
	w.Header().Set("Retry-After", seconds)
	w.WriteHeader(http.StatusTooManyRequests)
}

type receiver struct {
	URL string
	lag atomic.Int64 // the most nanoseconds that a call spends on its way

	mu     sync.Mutex
	calls  []call
	byID   map[string]int
	answer answer
}

func newReceiver(t testing.TB) *receiver {
	r := &receiver{byID: map[string]int{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	c := call{path: request.URL.Path, id: request.Header.Get("Webhook-Id"), header: request.Header}
	if c.body, _ = io.ReadAll(request.Body); json.Unmarshal(c.body, &c) != nil { // its sender was killed
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if lag := r.lag.Load(); lag > 0 {
		delay(time.Duration(lag))
	}
	r.mu.Lock()
	c.at, c.earlier = time.Now(), r.byID[c.id]
	r.calls, r.byID[c.id] = append(r.calls, c), c.earlier+1
	answer := r.answer
	r.mu.Unlock()
	if answer != nil {
		answer(request.Context(), w, c)
	}
}

// answers says how calls are answered from now on: with nil, all by 200.
func (r *receiver) answers(a answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = a
}

// take returns the calls since it was last asked, in the order of their arrival.
func (r *receiver) take() []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := r.calls
	r.calls = nil
	return calls
}

func (r *receiver) seen() []string { return names(r.take()) }

func (r *receiver) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.calls)
}

func (s *site) untilCalled(calls int) {
	s.t.Helper()
	testbed.Until(s.t, "the receiver has had "+strconv.Itoa(calls)+" calls", func() bool { return s.count() >= calls })
}

func names(calls []call) (all []string) {
	for _, c := range calls {
		all = append(all, c.String())
	}
	return all
}

func distinct(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }

// busiest is the most calls that any span of that length holds.
func busiest(calls []call, span time.Duration) (most int) {
	first := 0
	for last, c := range calls {
		for c.at.Sub(calls[first].at) >= span {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
