package engine

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// AnnounceScheduler lists this process as a live scheduler until ctx ends.
func (e *Engine) AnnounceScheduler(ctx context.Context) {
	e.announce(ctx, models.Process{ID: processID(), Role: models.SchedulerRole})
}

func (e *Engine) announce(ctx context.Context, process models.Process) {
	e.Every(ctx, "reach PostgreSQL", e.Lease/5, nil, func(ctx context.Context) error {
		// Not cut short by a shutdown, or it could commit after the delete below.
		ctx, cancel := context.WithTimeout(connect.WithShare(context.WithoutCancel(ctx), connect.Recovery), min(e.Lease/3, abandonTimeout))
		defer cancel()
		_, err := e.db.ExecContext(ctx, `
			with forgotten as (delete from sluice.process where lease_datetime < now() - interval '1 day' and id <> ?0)
			insert into sluice.process (id, role, queues, lease_datetime) values (?0, ?1, ?2, now() + ?3::interval)
			on conflict (id) do update set lease_datetime = excluded.lease_datetime`,
			process.ID, process.Role, array(process.Queues), interval(e.Lease))
		return err
	})
	ctx, cancel := context.WithTimeout(connect.WithShare(context.WithoutCancel(ctx), connect.Recovery), time.Second)
	defer cancel()
	_, _ = e.db.ExecContext(ctx, `delete from sluice.process where id = ?`, process.ID) // if this fails, the process's lease runs out
}

// Processes lists the workers and schedulers that are alive.
func (e *Engine) Processes(ctx context.Context) ([]models.Process, error) {
	processes := []models.Process{}
	err := e.db.NewSelect().Model(&processes).Where("lease_datetime > now()").Order("role", "start_datetime").Scan(ctx)
	return processes, err
}

// HasWorker reports whether a worker with that label is alive.
func (tx *Tx) HasWorker(ctx context.Context, label Label) (bool, error) {
	return tx.NewSelect().Model((*models.Process)(nil)).Where("lease_datetime > now() and ? = any (queues)", label.On(DefaultQueue)).Exists(ctx)
}

// noLiveWorker is a condition on a row of task: no live worker reads its queue.
const noLiveWorker = `not exists (select from sluice.process where lease_datetime > now() and task.queue = any (process.queues))`

// Obstacle is what keeps the waiting tasks of one type from starting.
type Obstacle struct {
	Type     string
	Queue    string
	Paused   bool         // the queue is paused
	Unserved bool         // no live worker reads the queue
	Window   timing.Hours `bun:"time_window"` // the tasks' window, which may be open
}

// Label is the label that a worker needs for the tasks, or "".
func (o Obstacle) Label() Label { return settingsOf(&models.Task{Queue: o.Queue}).Label }

// Obstacles lists what keeps the tasks of a run, and of the runs that it waits for, from starting.
func (e *Engine) Obstacles(ctx context.Context, runID string) ([]Obstacle, error) {
	ctx = connect.WithShare(ctx, connect.Loops) // a waiting command asks from the loop that starts its tasks
	var obstacles []Obstacle
	err := e.db.NewRaw(`
		with recursive awaited (id) as (
			select ?::text collate "C"
			union select task_wait.run_id::text from awaited, sluice.task_wait where (select run_id from sluice.task where id = task_id) = awaited.id)
		select * from (
			select type, queue, time_window, not `+notPaused+` as paused, `+noLiveWorker+` as unserved
			from (
				select distinct type, queue, time_window from sluice.task
				where status in ('READY', 'ERROR') and run_id = any (array(table awaited))) task) found
		where paused or unserved or time_window is not null order by type`, runID).Scan(ctx, &obstacles)
	return obstacles, err
}
