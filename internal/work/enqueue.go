package work

import (
	"context"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// enqueued is what stands for the resource in the run of a single task.
func enqueued(taskType string) string { return "enqueue/" + taskType }

// CheckType refuses a type that users may not enqueue. The arguments of a built-in one name servers and secrets.
func (s *Service) CheckType(taskType string) error {
	if s.Engine.Builtin(taskType) {
		return fault.Invalid.New("%s is one of Sluice's own task types: start it with sync, import or run", taskType)
	}
	return engine.CheckType(taskType)
}

// Enqueue creates a task of a user's own type, in a run of its own.
func (s *Service) Enqueue(ctx context.Context, actor access.Actor, request worker.Request) (*Detail, error) {
	if err := s.CheckType(request.Type); err != nil {
		return nil, err
	}
	for {
		var id string
		err := s.operate(ctx, actor, func(ctx context.Context, tx *engine.Tx) error {
			run, err := tx.StartRun(ctx, engine.RunRequest{
				Resource: enqueued(request.Type), Trigger: models.Manual, Actor: actor.Name, Tasks: []worker.Request{request},
			})
			if err != nil {
				return err
			}
			if id, err = onlyTaskOf(ctx, tx, run); err != nil {
				return err
			}
			return actor.AuditDetail(ctx, tx, "task.enqueue", id, request.Type)
		})
		if err == nil {
			return s.Task(ctx, actor, id)
		}
		if fault.KindOf(err) != fault.Conflict {
			return nil, err
		}
		if holder, err := s.holder(ctx, actor, request); holder != nil || err != nil {
			return holder, err
		}
		// The task that held the key ended in between.
	}
}

func (s *Service) holder(ctx context.Context, actor access.Actor, request worker.Request) (*Detail, error) {
	var ids []string
	err := s.Engine.DB.NewRaw(`select id from sluice.task where type = ? and unique_key = ? and status in ('READY', 'RUNNING', 'ERROR')`,
		request.Type, request.UniqueKey).Scan(ctx, &ids)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	holder, err := s.Task(ctx, actor, ids[0])
	if err == nil {
		holder.Duplicate = true
	}
	return holder, err
}
