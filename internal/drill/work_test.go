package drill

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
)

const resources = `
kind: Plan
name: scheduled
spec: {source: scheduled, as: example.com/scheduled/data, pageSize: 40, schedule: {cron: "* * * * * *"}}
---
kind: Task
name: ledger
spec: {type: ledger.open, args: 8, schedule: {cron: "* * * * * *"}}
`

// newJobs is how far each round's keys are past those of the round before. A job is then in about eight rounds, so a merge
// costs no more late in a long drill, and a wrong row is not covered by all the later rounds.
const newJobs = 100

// work keeps the world busy. Each round is one contributor's repository, which gets one run and no second chance, and
// one more day in the folder of a plan. The contributors' jobs share their keys. The audience's leads change
// before each fault.
type work struct {
	*world
	dir      string
	rounds   int
	crm      *crm
	retrying *testbed.Process
	replicas []replica

	toRepeat  chan int
	endRounds func()
	// undisturbed waits until the other database has every round, and returns it.
	undisturbed func() *bun.DB
}

func startWork(w *world) *work {
	k := &work{world: w, dir: w.t.TempDir(), crm: newCRM(w.t)}
	file := filepath.Join(k.dir, "resources.yaml")
	require.NoError(w.t, os.WriteFile(file, []byte(resources+"---"+k.crm.resources+"---"+diamond+k.startReplicas()), 0o600))
	require.NoError(w.t, os.Mkdir(filepath.Join(k.dir, "scheduled"), 0o700))
	testbed.Exec(w.t, w.db, leadsTables+";"+diamondTables)
	w.site.Run(0, "apply", "-f", file)
	testbed.Exec(w.t, w.db, ledgerTable+";"+statusLog)
	w.heal(time.Now())
	k.startUndisturbed()
	k.nextRound()
	return k
}

func origin(round int) string { return fmt.Sprintf("example.com/user%d/data", round) }

func (k *work) sync(round int) []string {
	return []string{"sync", filepath.Join(k.dir, fmt.Sprint(round)), "--as", origin(round), "--page-size", "40"}
}

func (k *work) generate(days, jobs int) sample.Repository {
	repository, err := sample.Generate(sample.Shape{
		Seed: k.seed + uint64(k.rounds*days), First: time.Date(2025, 1, k.rounds, 0, 0, 0, 0, time.UTC), Days: days, Jobs: jobs, BadEvery: 100,
		FirstJob: k.rounds * newJobs,
	})
	require.NoError(k.t, err)
	return repository
}

func (k *work) nextRound() {
	k.rounds++
	repository := k.generate(4, 250)
	repository["2024/12-31/job.zip"] = []byte("not a zip")
	require.NoError(k.t, repository.Write(filepath.Join(k.dir, fmt.Sprint(k.rounds))))

	// The day appears whole, as a commit would bring it.
	day, staging := time.Date(2025, 1, k.rounds, 0, 0, 0, 0, time.UTC).Format("2006/01-02"), filepath.Join(k.dir, "staging")
	require.NoError(k.t, k.generate(1, 100).Write(staging))
	require.NoError(k.t, os.MkdirAll(filepath.Dir(filepath.Join(k.dir, "scheduled", day)), 0o700))
	require.NoError(k.t, os.Rename(filepath.Join(staging, day), filepath.Join(k.dir, "scheduled", day)))

	k.command = k.site.Start(k.sync(k.rounds)...)
	k.toRepeat <- k.rounds
}

// roundOver reports whether the round's run has ended. A command that died before it made one is started again.
func (k *work) roundOver() bool {
	if !k.command.Exited() {
		return false
	}
	ctx, cancel := context.WithTimeout(k.t.Context(), time.Second)
	defer cancel()
	var runs, open int
	err := k.db.NewRaw(`select count(*), count(*) - count(end_datetime) from sluice.run where resource = ?`, "sync/"+origin(k.rounds)).
		Scan(ctx, &runs, &open)
	if err == nil && runs == 0 {
		k.excuse(k.command)
		k.command = k.site.Start(k.sync(k.rounds)...)
	}
	return err == nil && runs > 0 && open == 0
}

func (k *work) keepGoing() {
	ctx, cancel := context.WithTimeout(k.t.Context(), time.Second)
	defer cancel()
	_, _ = k.db.ExecContext(ctx, `update clock set tick = tick + 1`) // PostgreSQL may be down
	k.resumeFlows(ctx)
	k.purgeBinlog(ctx)
	if k.roundOver() {
		k.excuse(k.command)
		k.nextRound()
	}
}

// finish lets all the work end, with no further help.
func (k *work) finish() {
	k.endRounds()
	k.finishReplicas()
	since := time.Now()
	until := func(query string, args ...any) {
		testbed.Until(k.t, query, func() (done bool) {
			k.heal(time.Now())
			return k.roundOver() && k.db.NewRaw(query, args...).Scan(k.t.Context(), &done) == nil && done
		})
	}
	until(`select exists (select from sluice.run where resource = 'plan/scheduled' and create_datetime > ?)`, since)
	until(`select exists (select from sluice.run where resource = 'audience/hot' and create_datetime > ? and status = 'succeeded')`, since)
	until(`select exists (select from sluice.run where resource = 'flow/diamond' and status = 'failed')`)
	testbed.Exec(k.t, k.db, `delete from sluice.schedule where next_datetime is not null`) // to delete the audience would take its tags away
	const idle = `select not exists (select from sluice.task where status in ('READY', 'RUNNING', 'ERROR'))`
	if k.retrying != nil {
		k.excuse(k.retrying)
	}
	for until(idle); len(testbed.Value[[]string](k.t, k.db, failedFlows)) > 0; until(idle) {
		k.site.Run(0, "runs", "retry", testbed.Value[[]string](k.t, k.db, failedFlows)[0], "--detach")
	}
}

// startUndisturbed syncs each round that it is sent into another database, which no fault hits.
func (k *work) startUndisturbed() {
	k.toRepeat = make(chan int, *faults+1) // there is at most one round for each fault
	var (
		site    *testbed.Site
		syncing sync.WaitGroup
	)
	syncScheduled := func() {
		result := site.Start("sync", filepath.Join(k.dir, "scheduled"), "--as", "example.com/scheduled/data").Wait()
		require.Contains(k.t, []int{0, 3}, result.Status, result.Stderr)
	}
	syncing.Go(func() {
		site = testbed.NewSite(k.t)
		for round := range k.toRepeat {
			site.Run(3, k.sync(round)[:4]...)
			if round%10 == 0 { // so that little is left for the end
				syncScheduled()
			}
		}
		syncScheduled()
	})
	k.endRounds = sync.OnceFunc(func() { close(k.toRepeat) })
	k.undisturbed = func() *bun.DB {
		k.endRounds()
		syncing.Wait()
		require.NotNil(k.t, site)
		return site.DB
	}
}
