package engine

import (
	"context"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/models"
)

// Retry starts a run of copies of those tasks that failed or were cancelled, each from its last checkpoint. An ended
// task never changes its status, and is copied only once.
func (tx *Tx) Retry(ctx context.Context, request RunRequest, taskIDs []string) (*models.Run, error) {
	var tasks []models.Task
	err := tx.NewSelect().Model(&tasks).
		Where("id = any (?::text[]) and retried_as is null and (outcome = 'failed' or status = 'CANCEL')", array(taskIDs)).
		Order("create_datetime").For("no key update").Scan(ctx)
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 {
		return nil, fault.Conflict.New("there is no failed or cancelled task that has not been retried already")
	}
	drafts, originals, copies := make([]draft, len(tasks)), make([]string, len(tasks)), make([]string, len(tasks))
	for i, task := range tasks {
		drafts[i] = draft{
			ID: models.NewID(), Type: task.Type, Args: string(task.Args), Checkpoint: string(task.Checkpoint),
			Summary: task.Summary, DataID: task.DataID, PlanID: task.PlanID, UniqueKey: task.UniqueKey,
			Queue: task.Queue, Priority: task.Priority, MaxRetries: task.MaxRetries, RetryDelayMS: task.RetryDelayMS,
			TimeoutMS: task.TimeoutMS, LogLevel: task.LogLevel, Window: task.Window, Delay: interval(0), immediate: true,
		}
		originals[i], copies[i] = task.ID, drafts[i].ID
	}
	_, err = tx.ExecContext(ctx, `
		update task set retried_as = copy from unnest(?::text[], ?::text[]) retry (original, copy) where id = original`,
		array(originals), array(copies))
	if err != nil {
		return nil, err
	}
	return tx.startRun(ctx, request, drafts)
}

// Hasten makes a task that waits for its next attempt due now, and reports whether there was one.
func (tx *Tx) Hasten(ctx context.Context, taskID string) (bool, error) {
	var hastened []string
	err := tx.NewRaw(`update task set due_datetime = least(due_datetime, now()) where id = ? and status = 'ERROR' returning id`,
		taskID).Scan(ctx, &hastened)
	return len(hastened) == 1, err
}
