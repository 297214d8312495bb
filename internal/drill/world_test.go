package drill

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/stack"
	"github.com/sluice/sluice/internal/testbed"
)

// Short, so that many freezes outlast it.
const lease = 2 * time.Second

// world is the servers and the processes that faults hit.
type world struct {
	t    *testing.T
	seed uint64

	postgres *stack.Postgres
	redis    *stack.Redis
	cables   []*cable
	db       *bun.DB // not through a cable
	site     *testbed.Site

	workers, schedulers [2]*testbed.Process
	command             *testbed.Process // the sync that is waiting for its run
	repairs             []repair
}

// repair is the end of a fault that lasts.
type repair struct {
	at time.Time
	do func()
}

func newWorld(t *testing.T, seed uint64) *world {
	postgres, err := stack.NewPostgres(filepath.Join(testbed.Dir(t), "postgres"))
	require.NoError(t, err)
	postgres.Args = []string{"-c", "fsync=off"} // only the server crashes, not the machine
	require.NoError(t, postgres.Start(t.Context()))
	t.Cleanup(func() { require.NoError(t, postgres.Crash(context.Background())) })

	w := &world{t: t, seed: seed, postgres: postgres, redis: testbed.RedisServer(t), db: testbed.Open(t, postgres.URL())}
	w.cables = []*cable{newCable(t, "PostgreSQL", postgres.Socket()), newCable(t, "Redis", w.redis.Socket())}
	w.site = testbed.BareSite(t).With(
		"SLUICE_DATABASE_URL=postgres://sluice@/postgres?host="+filepath.Dir(w.cables[0].socket),
		"SLUICE_REDIS_URL=unix://"+w.cables[1].socket,
		"SLUICE_LEASE="+lease.String(), "SLUICE_CONCURRENCY=4", "SLUICE_SHUTDOWN_GRACE=0s")
	return w
}

func (w *world) later(after time.Duration, do func()) {
	w.repairs = append(w.repairs, repair{time.Now().Add(after), do})
}

// heal ends the faults that are over by now and, as a supervisor would, starts the processes that have exited.
func (w *world) heal(now time.Time) {
	w.repairs = slices.DeleteFunc(w.repairs, func(r repair) bool {
		if r.at.Before(now) {
			r.do()
		}
		return r.at.Before(now)
	})
	for role, processes := range map[string][]*testbed.Process{"worker": w.workers[:], "scheduler": w.schedulers[:]} {
		for i, process := range processes {
			if process != nil && !process.Exited() {
				continue
			}
			if process != nil {
				w.excuse(process)
			}
			processes[i] = w.site.Start(role)
		}
	}
}

// excuse fails the drill for a process that ended for any cause but a signal or a server that was down at its start.
func (w *world) excuse(process *testbed.Process) {
	result := process.Wait()
	require.NotContains(w.t, result.Stderr, "panic:")
	if result.Status > 0 {
		require.NotRegexp(w.t, "(worker|scheduler) started", result.Stderr, "it gave up, where it should have reconnected")
	}
}
