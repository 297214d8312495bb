package runs

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker/engine"
)

// Queue is where tasks wait. The built-in types share one queue, and each of a user's types has its own. Tasks for labelled workers
// have separate queues, such as default+gpu.
type Queue struct {
	Name    string `bun:"name" json:"name"`
	Paused  bool   `bun:"paused" json:"paused"`
	Waiting int    `bun:"waiting" json:"waiting"`
	Running int    `bun:"running" json:"running"`
	Workers int    `bun:"workers" json:"workers"`
}

// Queues lists the queues that have tasks, workers or a pause.
func (s *Service) Queues(ctx context.Context, actor access.Actor) ([]Queue, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	var queues []Queue
	err := s.DB.NewRaw(`
		select name, exists (select from sluice.queue_pause where queue in (?1, name, split_part(name, '+', 1))) as paused,
			count(*) filter (where what = 'waiting') as waiting, count(*) filter (where what = 'running') as running,
			count(*) filter (where what = 'worker') as workers
		from (
			select ?0 as name, '' as what
			union all select queue, '' from sluice.queue_pause where queue <> ?1
			union all select queue, 'waiting' from sluice.task where status in ('READY', 'ERROR') and dispatch_datetime is null
			union all select queue, 'waiting' from sluice.task where status in ('READY', 'ERROR') and dispatch_datetime is not null
			union all select queue, 'running' from sluice.task_attempt join sluice.task on task.id = task_id where end_datetime is null
			union all select unnest(queues), 'worker' from sluice.process where lease_datetime > now()) seen
		group by name order by name <> ?0, name`, engine.DefaultQueue, engine.AllQueues).Scan(ctx, &queues)
	return queues, err
}

// PauseQueue keeps the tasks of a queue, or of every queue where name is "", from starting. Running ones go on.
func (s *Service) PauseQueue(ctx context.Context, actor access.Actor, name string) ([]Queue, error) {
	return s.changeQueue(ctx, actor, "queue.pause", name, func(ctx context.Context, tx *engine.Tx, name string) error {
		_, err := tx.ExecContext(ctx, `insert into sluice.queue_pause (queue) values (?) on conflict do nothing`, name)
		return err
	})
}

// ResumeQueue ends the pause of a queue, or every pause where name is "".
func (s *Service) ResumeQueue(ctx context.Context, actor access.Actor, name string) ([]Queue, error) {
	return s.changeQueue(ctx, actor, "queue.resume", name, func(ctx context.Context, tx *engine.Tx, name string) error {
		var ended []string
		err := tx.NewRaw(`delete from sluice.queue_pause where ?0 = ?1 or queue in (?0, ?1) returning queue`, name, engine.AllQueues).Scan(ctx, &ended)
		if err == nil && name != engine.AllQueues && slices.Contains(ended, engine.AllQueues) {
			return fault.Conflict.New("every queue is paused: `sluice queue resume` without a name ends that")
		}
		return err
	})
}

func (s *Service) changeQueue(ctx context.Context, actor access.Actor, action, name string,
	change func(context.Context, *engine.Tx, string) error,
) ([]Queue, error) {
	switch {
	case name == "":
		name = engine.AllQueues
	case s.Engine.Builtin(name):
		return nil, fault.Usage.New("%s has no queue of its own: the built-in types share the queue %s", name, engine.DefaultQueue)
	default:
		if err := engine.CheckQueue(name); err != nil {
			return nil, fault.Usage.New("a queue is named %s, or after a task type: %w", engine.DefaultQueue, err)
		}
	}
	err := s.inOperatorTx(ctx, actor, func(ctx context.Context, tx *engine.Tx) error {
		if err := change(ctx, tx, name); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, action, name)
	})
	if err != nil {
		return nil, err
	}
	return s.Queues(ctx, actor)
}
