package runs

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// enqueueRef returns what the run of a single enqueued task has in place of a resource.
func enqueueRef(taskType string) string { return "enqueue/" + taskType }

// CheckType refuses a type that users may not enqueue. That includes the built-in types, whose arguments name servers and secrets.
func (s *Service) CheckType(taskType string) error {
	if s.Engine.Builtin(taskType) {
		return fault.Invalid.New("%s is one of Sluice's own task types: start it with sync, import or run", taskType)
	}
	return engine.CheckType(taskType)
}

// Enqueue creates a task of a user's own type, in a run of its own.
func (s *Service) Enqueue(ctx context.Context, actor access.Actor, request worker.Request) (*Detail, error) {
	return s.EnqueueOnce(ctx, actor, request, submission.Key{})
}

// EnqueueOnce is Enqueue with an idempotency key: a repeat returns the first request's task. It reads the task in the transaction that
// creates it, so that nothing can fail after the commit.
func (s *Service) EnqueueOnce(ctx context.Context, actor access.Actor, request worker.Request, key submission.Key) (detail *Detail, err error) {
	if err := s.CheckType(request.Type); err != nil {
		return nil, err
	}
	for {
		err = s.inOperatorTx(ctx, actor, func(ctx context.Context, tx *engine.Tx) error {
			held := false
			id, repeated, err := submission.CreateOnce(ctx, tx, key, func() (string, error) {
				id, err := uniqueKeyHolder(ctx, tx, request)
				if held = id != ""; held || err != nil {
					return id, err
				}
				return startTask(ctx, tx, actor, request)
			})
			if err != nil {
				return err
			}
			if detail, err = readDetail(ctx, tx, id); err == nil {
				detail.Duplicate = repeated || held
			}
			return err
		})
		if err == nil {
			return detail, nil
		}
		if fault.KindOf(err) != fault.Conflict {
			return nil, err
		}
		// Another transaction took the unique key in between.
	}
}

func startTask(ctx context.Context, tx *engine.Tx, actor access.Actor, request worker.Request) (id string, err error) {
	run, err := tx.StartRun(ctx, engine.RunRequest{
		Resource: enqueueRef(request.Type), Trigger: models.Manual, Actor: actor.Name, Tasks: []worker.Request{request},
	})
	if err != nil {
		return "", err
	}
	if id, err = onlyTaskOf(ctx, tx, run); err != nil {
		return "", err
	}
	return id, actor.AuditDetail(ctx, tx, "task.enqueue", id, request.Type)
}

// uniqueKeyHolder returns the id of the task that holds a request's unique key, or "". A key that is not text is left for the engine
// to refuse.
func uniqueKeyHolder(ctx context.Context, tx *engine.Tx, request worker.Request) (id string, err error) {
	if request.UniqueKey == "" || connect.Text(request.UniqueKey) != request.UniqueKey {
		return "", nil
	}
	err = tx.NewRaw(`select coalesce((select id from sluice.task where type = ? and unique_key = ? and status in ('READY', 'RUNNING', 'ERROR')), '')`,
		request.Type, request.UniqueKey).Scan(ctx, &id)
	return id, err
}
