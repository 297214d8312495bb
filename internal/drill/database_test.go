package drill

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// database is Sluice's own PostgreSQL, which crashes and fails over.
type database struct {
	*testbed.Replicated
	// copying is the making of a standby, which runs beside the other faults.
	copying          sync.WaitGroup
	hasStandby, down bool
}

func newDatabase(t *testing.T) *database {
	// Only the server crashes, not the machine, so fsync stays off. A standby outlasts a crash of its primary.
	return &database{Replicated: testbed.NewReplicated(t,
		"-c", "autovacuum=on", "-c", "max_wal_size=128MB", "-c", "wal_keep_size=64MB", "-c", "wal_retrieve_retry_interval=50ms")}
}

// prepareStandby starts to make the synchronous standby for the next failover, if the primary is up.
func (d *database) prepareStandby() {
	if !d.hasStandby && !d.down {
		d.hasStandby = true
		d.copying.Go(d.AddStandby)
	}
}

func (w *world) startPostgres() {
	if w.postgres.down {
		require.NoError(w.t, w.postgres.Primary().Start(w.t.Context()))
		w.postgres.down = false
	}
}

func crashPostgres(w *world, f fault) string {
	w.postgres.copying.Wait()
	require.NoError(w.t, w.postgres.Primary().Crash(w.t.Context()))
	w.postgres.down = true
	w.later(f.lasts/2, w.startPostgres)
	return fmt.Sprintf("shut PostgreSQL down at once, for %s", f.lasts/2)
}

// failOver promotes the standby, and moves the address to it.
func (w *world) failOver(fate testbed.Fate) {
	w.startPostgres()
	w.postgres.copying.Wait()
	// A primary that has restarted shows commits that its standby may lack. This commit returns once the standby has them.
	testbed.UntilSQL(w.t, w.db, `select pg_logical_emit_message(true, 'drill', '') is not null`)
	w.postgres.Failover(fate)
	w.postgres.hasStandby = false
	w.cables[postgresCable].lead(w.postgres.Primary().Socket())
	require.NoError(w.t, w.db.Close())
	w.db = testbed.Open(w.t, w.postgres.Primary().URL())
}

func losePrimary(w *world, _ fault) string {
	w.failOver(testbed.Dies)
	return "shut the primary down at once, and promote its standby"
}

// demotePrimary waits for work on the new primary. A later fault would cut the connections to the old one, and so hide
// processes that stay there.
func demotePrimary(w *world, _ fault) string {
	w.heal(time.Now().Add(time.Hour))
	w.failOver(testbed.TurnsReadOnly)
	promoted := time.Now()
	testbed.Until(w.t, "a schedule has fired on the new primary, and a worker has taken a task there", func() bool {
		w.heal(time.Now())
		return testbed.Value[bool](w.t, w.db, `
			select exists (select from sluice.run where trigger = 'schedule' and create_datetime > ?0)
				and exists (select from sluice.task_attempt where start_datetime > ?0)`, promoted)
	})
	return fmt.Sprintf("promote the standby while the old primary stays up, read-only; work went on after %.1fs", time.Since(promoted).Seconds())
}
