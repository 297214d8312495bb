package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// acting is a handler that does what its argument says.
func acting(ctx context.Context, task worker.Task, arg string) error {
	if arg == "error" {
		return worker.Permanent(errors.New("no"))
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		tx.Count("rows", 2)
		switch child, spawns := strings.CutPrefix(arg, "spawn "); {
		case spawns:
			tx.Spawn(job.Request(child))
		case arg == "partial":
			tx.Partial("some rows")
		case arg == "fail":
			tx.Fail("all rows")
		}
		return write(arg)(ctx, tx)
	})
}

func TestARunsVerdict(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	for _, c := range []struct {
		tasks  []string
		status models.RunStatus
		tally  models.Tally
		rows   int64
	}{
		{[]string{"ok", "spawn ok"}, models.RunSucceeded, models.Tally{Total: 3, OK: 3}, 6},
		{[]string{"partial"}, models.RunPartial, models.Tally{Total: 1, Partial: 1}, 2},
		{[]string{"ok", "error"}, models.RunPartial, models.Tally{Total: 2, OK: 1, Failed: 1}, 2},
		{[]string{"fail", "error"}, models.RunFailed, models.Tally{Total: 2, Failed: 2}, 2},
		{[]string{"spawn error"}, models.RunFailed, models.Tally{Total: 2, OK: 1, Failed: 1}, 2},
		{nil, models.RunSucceeded, models.Tally{}, 0},
	} {
		run := b.await(b.start("lane", c.tasks...))
		assert.Equal(t, c.status, run.Status, c.tasks)
		assert.Equal(t, c.tally, run.Tasks, c.tasks)
		assert.Equal(t, c.rows, run.Counters["rows"], c.tasks)
		assert.NotZero(t, run.Ended)
	}
	assert.Contains(t, b.effects(), "fail", "Fail still commits")
}

func TestARunEndsOnceWithItsLastTask(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	b.exec(`create table ending (open int);
		create function note() returns trigger language plpgsql as
			$$begin insert into ending select count(*) from sluice.task where outcome is null; return null; end$$;
		create constraint trigger note after update of end_datetime on sluice.run initially deferred for each row execute function note()`)
	b.work()
	b.peer(job.Handler(acting)).work()
	run := b.await(b.start("", slices.Repeat([]string{"spawn spawn ok", "spawn error"}, 10)...))
	assert.Equal(t, models.Tally{Total: 50, OK: 40, Failed: 10}, run.Tasks)
	assert.Equal(t, []int{0}, testbed.Value[[]int](t, b.db, `select open from ending`))
}

func TestRunsOfALaneTakeTurns(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() { b.start("lane", "spawn ok") })
	}
	racers.Wait()
	assert.Equal(t, 1, b.count(`sluice.run where status = 'running'`))
	cancelled, last := b.start("lane", "cancelled"), b.start("lane", "last")
	assert.Zero(t, b.deliver(b.idOf("last")).Attempts)
	b.cancelRun(cancelled)
	assert.Equal(t, models.RunCancelled, b.run(cancelled).Status)
	assert.Equal(t, models.RunRunning, b.run(b.start("another lane", "ok")).Status)

	b.work()
	b.until(`select status = 'succeeded' from sluice.run where id = ?`, last)
	assert.Equal(t, 5, b.count(`sluice.run where lane = 'lane' and status = 'succeeded'`))
	assert.Zero(t, b.count(`sluice.run earlier, sluice.run later, sluice.task, sluice.task_attempt
		where earlier.lane = later.lane and earlier.end_datetime < later.end_datetime and earlier.status = 'succeeded'
			and task.run_id = later.id and task_id = task.id and start_datetime < earlier.end_datetime`))
}

func TestARunThatCannotStartLeavesNothing(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	b.enqueue("", worker.WithUniqueKey("taken"))
	for kind, option := range map[fault.Kind]worker.Option{
		fault.Conflict: worker.WithUniqueKey("taken"),
		fault.Invalid:  worker.WithDelay(time.Hour), // queued, the run would lose it
	} {
		err := b.InTx(t.Context(), func(ctx context.Context, tx *Tx) error {
			_, err := tx.StartRun(ctx, RunRequest{Lane: "lane", Tasks: []worker.Request{job.Request(""), job.Request("", option)}})
			return err
		})
		assert.Equal(t, kind, fault.KindOf(err))
	}
	assert.Zero(t, b.count(`sluice.run`))
	assert.Len(t, b.pending(), 1)
}

func TestARetryIsARunOfWhatDidNotFinish(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		var resumed bool
		if err := task.Resume(&resumed); err != nil || arg != "fails" || resumed {
			return errors.Join(err, record(ctx, task, arg))
		}
		return errors.Join(task.Checkpoint(ctx, true, write("first half")), worker.Permanent(errors.New("no")))
	})
	cause := b.start("", "ok", "fails", "cancelled")
	ids := []string{b.idOf("ok"), b.idOf("fails"), b.idOf("cancelled")}
	b.cancelTask(ids[2])
	b.await(cause)
	retry := func(ctx context.Context, tx *Tx) (*models.Run, error) {
		return tx.Retry(ctx, RunRequest{Trigger: models.Retry, CauseID: cause}, ids)
	}
	run := b.await(inTx(b, retry).ID)
	assert.Equal(t, models.Tally{Total: 2, OK: 2}, run.Tasks)
	assert.Equal(t, cause, run.CauseID)
	assert.Equal(t, []string{"cancelled", "fails", "first half", "ok"}, b.effects())
	assert.Equal(t, b.idOf("fails"), b.task(ids[1]).RetriedAs)
	assert.Equal(t, models.RunPartial, b.run(cause).Status)

	err := b.InTx(t.Context(), func(ctx context.Context, tx *Tx) error { _, err := retry(ctx, tx); return err })
	assert.Equal(t, fault.Conflict, fault.KindOf(err))
}
