package runs

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Spec is the spec of a Task.
type Spec struct {
	Type string          `json:"type"`
	Args json.RawMessage `json:"args,omitempty"`
	resource.Runnable
}

// Kind is the kind Task: one of a user's own tasks, under a name and on a schedule.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: "Task", Writer: access.Operator, Takes: resource.Params, Resume: resume,
		Check: func(spec *Spec, c *resource.Checker) {
			if err := s.CheckType(spec.Type); err != nil {
				c.Problem("type", "%s", err)
			}
			if secret.Text(spec.Args).Refers() {
				c.Problem("args", "a secret is not filled in here: have the handler read its SLUICE_SECRET_ variable")
			}
			c.Binds("args", string(spec.Args))
		},
		Start: func(ctx context.Context, tx *engine.Tx, task *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
			set, err := parameter.Gather(ctx, tx, placeholder.Names(string(spec.Args)), options)
			filling := parameter.FillArgs{Set: set, Type: spec.Type, Args: spec.Args, Summary: task.Name}
			return engine.RunRequest{Params: set.Values.Plain(), Tasks: []worker.Request{filling.Request()}}, err
		},
	}
}

// ownTasks lists the tasks that a Task resource itself asked for, in a run and in the runs that it retries: the first task,
// the one that it spawns once it has read the parameters, and their retries.
const ownTasks = `
	with recursive tries as (
		select id, trigger, cause_id from sluice.run where id = ?0
		union all select run.id, run.trigger, run.cause_id from tries join sluice.run on run.id = tries.cause_id and tries.trigger = 'retry'
	), own as (
		select id, type, retried_as from sluice.task where run_id in (select id from tries where trigger <> 'retry') and parent_id is null
		union select later.* from own, lateral (
			select id, type, retried_as from sluice.task where id = own.retried_as
			union all select id, type, retried_as from sluice.task where parent_id = own.id and own.type = ?1) later)
	select id from own`

// resume is the Resume of the kind Task. A changed Task starts anew, unless it has committed a checkpoint, which belongs to its old
// arguments. The tasks that its handler spawned have their own arguments, so those are copied.
func resume(ctx context.Context, tx bun.IDB, r *models.Resource, _ *Spec, tasks []models.Task) (resource.Resumption, error) {
	var own []string
	if err := tx.NewRaw(ownTasks, tasks[0].RunID, handlers.ParameterRead).Scan(ctx, &own); err != nil {
		return resource.Resumption{}, err
	}
	i := slices.IndexFunc(tasks, func(t models.Task) bool { return slices.Contains(own, t.ID) })
	firstTryPruned := len(own) == 0
	if firstTryPruned || i >= 0 && tasks[i].Checkpoint != nil && tasks[i].Type != handlers.ParameterRead {
		return resource.Resumption{}, fault.Conflict.New("%s has changed since this run, which may have done a part of its work with the old "+
			"arguments: `sluice run %[1]s` starts it from the beginning, or restore the old arguments and retry", r.Ref())
	}
	return resource.Resumption{Copy: i < 0}, nil
}
