package drill

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
)

var (
	faults = flag.Int("faults", 20, "the number of faults")
	seed   = flag.Uint64("seed", 1, "the seed; 0 picks one")
)

func TestMain(m *testing.M) {
	testbed.MainOf(m, func() { sluice.Main(sluice.Options{Handlers: ledgerHandlers()}) })
}

func TestDrill(t *testing.T) {
	for *seed == 0 {
		*seed = rand.Uint64N(1_000_000)
	}
	t.Logf("seed %d: `make drill SEED=%[1]d FAULTS=%d` repeats it", *seed, *faults)
	w := newWorld(t, *seed)
	work := startWork(w)
	// A drill that fails early must not stop the servers under these.
	defer work.undisturbed()
	defer w.postgres.copying.Wait()

	began := time.Now()
	last := began
	for i, next := range schedule(*seed, *faults) {
		w.postgres.prepareStandby()
		work.keepGoing()
		<-time.After(time.Until(last.Add(next.after)))
		w.heal(time.Now())
		last = time.Now()
		t.Logf("%6.1fs  fault %4d  %s", last.Sub(began).Seconds(), i+1, w.inflict(next))
	}

	w.heal(time.Now().Add(time.Hour))
	work.finish()
	t.Logf("%6.1fs  the work has ended, after %d rounds", time.Since(began).Seconds(), work.rounds)
	work.crm.check(t, w.db)
	check(t, w.db, work.undisturbed())
}
