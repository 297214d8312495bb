package drill

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
)

// Short, so that many freezes outlast it.
const lease = 2 * time.Second

// The places in a world's cables and sources.
const (
	postgresCable, redisCable     = 0, 1
	postgresSource, mariaDBSource = 0, 1
)

// world is the servers and the processes that faults hit.
type world struct {
	t    *testing.T
	seed uint64

	postgres *database
	redis    *ownserver.Redis
	sources  [2]*source
	cables   [2]*cable
	db       *bun.DB // to the present primary, and not through a cable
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
	awaitSources := startSources(t)
	w := &world{t: t, seed: seed, postgres: newDatabase(t), redis: testbed.RedisServer(t), sources: awaitSources()}
	w.db = testbed.Open(t, w.postgres.Primary().URL())
	w.cables = [2]*cable{newCable(t, "PostgreSQL", w.postgres.Primary().Socket()), newCable(t, "Redis", w.redis.Socket())}
	w.site = testbed.BareSite(t).With(
		"SLUICE_DATABASE_URL=postgres://sluice@/postgres?host="+filepath.Dir(w.cables[postgresCable].socket),
		"SLUICE_REDIS_URL=unix://"+w.cables[redisCable].socket,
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
