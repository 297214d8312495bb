package engine

import (
	"context"
	"encoding/json"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// Retry starts a run of copies of those tasks that failed or were cancelled, each from its last checkpoint. An ended
// task never changes its status, and is retried only once.
func (tx *Tx) Retry(ctx context.Context, request RunRequest, taskIDs []string) (*models.Run, error) {
	tasks, err := tx.Retryable(ctx, taskIDs)
	if err != nil {
		return nil, err
	}
	return tx.RetryAsCopies(ctx, request, tasks)
}

// Retryable locks and returns those of the tasks that failed or were cancelled, and have not been retried. It gives
// fault.Conflict if there is none.
func (tx *Tx) Retryable(ctx context.Context, taskIDs []string) (tasks []models.Task, err error) {
	err = tx.NewSelect().Model(&tasks).
		Where("id = any (?::text[]) and retried_as is null and (outcome = 'failed' or status = 'CANCEL')", array(taskIDs)).
		Order("create_datetime").For("no key update").Scan(ctx)
	if err == nil && len(tasks) == 0 {
		err = fault.Conflict.New("there is no failed or cancelled task that has not been retried already")
	}
	return tasks, err
}

// RetryAsCopies starts a run of a copy of each task, which Retryable has returned. It ignores the request's own tasks.
func (tx *Tx) RetryAsCopies(ctx context.Context, request RunRequest, tasks []models.Task) (*models.Run, error) {
	rows := make([]taskRow, len(tasks))
	for i, task := range tasks {
		rows[i] = taskRow{
			ID: models.NewID(), Type: task.Type, Args: string(task.Args), Checkpoint: string(task.Checkpoint),
			Summary: task.Summary, DataID: task.DataID, PlanID: task.PlanID, UniqueKey: task.UniqueKey,
			Queue: task.Queue, Priority: task.Priority, MaxRetries: task.MaxRetries, RetryDelayMS: task.RetryDelayMS,
			TimeoutMS: task.TimeoutMS, LogLevel: task.LogLevel, Window: task.Window, Delay: interval(0), immediate: true,
		}
	}
	if err := tx.markRetried(ctx, tasks, func(i int) string { return rows[i].ID }); err != nil {
		return nil, err
	}
	return tx.startRun(ctx, request, rows)
}

// RetryAsOneTask starts the requested run, whose first task replaces all the tasks that Retryable has returned. That task starts
// from the checkpoint, if one is given.
func (tx *Tx) RetryAsOneTask(ctx context.Context, request RunRequest, tasks []models.Task, checkpoint json.RawMessage) (*models.Run, error) {
	rows, err := tx.firstTaskRows(request)
	if err != nil {
		return nil, err
	}
	rows[0].Checkpoint = string(checkpoint)
	if err := tx.markRetried(ctx, tasks, func(int) string { return rows[0].ID }); err != nil {
		return nil, err
	}
	return tx.startRun(ctx, request, rows)
}

// markRetried notes in each task the id of the task that retries it.
func (tx *Tx) markRetried(ctx context.Context, tasks []models.Task, retriedAs func(i int) string) error {
	originals, retries := make([]string, len(tasks)), make([]string, len(tasks))
	for i, task := range tasks {
		originals[i], retries[i] = task.ID, retriedAs(i)
	}
	_, err := tx.ExecContext(ctx, `
		update sluice.task set retried_as = copy from unnest(?::text[], ?::text[]) retry (original, copy) where id = original`,
		array(originals), array(retries))
	return err
}

// RetryNow makes a task that waits for its next retry due at once, and reports whether the task was waiting.
func (tx *Tx) RetryNow(ctx context.Context, taskID string) (bool, error) {
	var hastened []string
	err := tx.NewRaw(`update sluice.task set due_datetime = least(due_datetime, now()) where id = ? and status = 'ERROR' returning id`,
		taskID).Scan(ctx, &hastened)
	return len(hastened) == 1, err
}
