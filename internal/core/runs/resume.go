package runs

import (
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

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

// resume starts a changed Task anew, unless it has committed a checkpoint, which belongs to its old arguments. The tasks
// that its handler spawned have arguments of their own, so those are copied.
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
