package drill

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// fault is one thing that goes wrong.
type fault struct {
	harm   harm
	after  time.Duration // since the last one began
	lasts  time.Duration // for those that last; about half outlast a lease
	victim int           // of two
}

// harm does a fault, and says what it did.
type harm func(*world, fault) string

// target picks the process that a fault hits.
type target func(*world, fault) (*testbed.Process, string)

func aWorker(w *world, f fault) (*testbed.Process, string) {
	return w.workers[f.victim], fmt.Sprint("worker ", f.victim+1)
}

func aScheduler(w *world, f fault) (*testbed.Process, string) {
	return w.schedulers[f.victim], fmt.Sprint("scheduler ", f.victim+1)
}

func theCommand(w *world, _ fault) (*testbed.Process, string) {
	return w.command, "the waiting command"
}

// failoverEvery spaces the failovers, so that each one's standby is copied during the faults before it.
const failoverEvery = 10

// schedule deals faults from a shuffled deck, with a failover at regular places. Twenty faults have every kind.
func schedule(seed uint64, count int) []fault {
	deck := []harm{
		kill(aWorker), kill(aWorker), kill(aScheduler), kill(theCommand), terminate, killWorkers,
		freeze(aWorker), freeze(aWorker), overtake, freeze(aScheduler), freeze(theCommand),
		flushRedis, restartRedis, crashPostgres, cutCable(postgresCable), cutCable(redisCable),
		crashSource(postgresSource), crashSource(mariaDBSource),
	}
	failovers := []harm{losePrimary, demotePrimary}
	random := rand.New(rand.NewPCG(seed, 1))
	faults, dealt := make([]fault, count), 0
	for i := range faults {
		faults[i] = fault{
			victim: random.IntN(2),
			after:  time.Duration(200+random.IntN(800)) * time.Millisecond,
			lasts:  time.Duration(random.Int64N(int64(5 * lease / 2))).Round(100 * time.Millisecond),
		}
		if (i+1)%failoverEvery == 0 {
			faults[i].harm = failovers[i/failoverEvery%len(failovers)]
			continue
		}
		if dealt%len(deck) == 0 {
			random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		faults[i].harm = deck[dealt%len(deck)]
		dealt++
	}
	return faults
}

func (w *world) inflict(f fault) string { return f.harm(w, f) }

func kill(pick target) harm {
	return func(w *world, f fault) string {
		process, name := pick(w, f)
		process.Signal(syscall.SIGKILL)
		return "kill -9 " + name
	}
}

func killWorkers(w *world, _ fault) string {
	for _, worker := range w.workers {
		worker.Signal(syscall.SIGKILL)
	}
	return "kill -9 every worker"
}

func terminate(w *world, f fault) string {
	process, name := aWorker(w, f)
	process.Signal(syscall.SIGTERM)
	return "shut down " + name
}

func freeze(pick target) harm {
	return func(w *world, f fault) string {
		process, name := pick(w, f)
		process.Signal(syscall.SIGSTOP)
		w.later(f.lasts, func() { process.Signal(syscall.SIGCONT) })
		return fmt.Sprintf("freeze %s for %s", name, f.lasts)
	}
}

// overtake is the fault that only the token guards against. Left to chance, few freezes land on it.
func overtake(w *world, _ fault) string {
	w.heal(time.Now().Add(time.Hour))
	task := testbed.JSON[struct{ ID string }](w.t,
		w.site.Run(0, "task", "enqueue", "ledger.write", `{"Freeze": true}`, "--priority", "2", "--detach", "--json"))
	testbed.Until(w.t, "another worker has the task", func() bool {
		w.heal(time.Now())
		return testbed.Value[bool](w.t, w.db, `select attempts > 1 from sluice.task where id = ?`, task.ID)
	})
	for _, worker := range w.workers {
		worker.Signal(syscall.SIGCONT)
	}
	return "freeze a worker between two ledger entries, until another has taken its task over"
}

func flushRedis(w *world, _ fault) string {
	require.NoError(w.t, w.redis.Start(w.t.Context()))
	require.NoError(w.t, testbed.OpenRedis(w.t, w.redis.URL()).Do(w.t.Context(), "flushall").Err())
	return "FLUSHALL"
}

func restartRedis(w *world, f fault) string {
	require.NoError(w.t, w.redis.Crash(w.t.Context()))
	w.later(f.lasts/2, func() { require.NoError(w.t, w.redis.Start(w.t.Context())) })
	return fmt.Sprintf("kill -9 Redis, which comes back empty after %s", f.lasts/2)
}

func cutCable(i int) harm {
	return func(w *world, _ fault) string {
		w.cables[i].cut()
		return "cut every connection to " + w.cables[i].server
	}
}
