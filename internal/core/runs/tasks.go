package runs

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// TaskFilter picks tasks.
type TaskFilter struct {
	Filter
	Type   string
	Status models.Status
	RunID  string
}

// Tasks lists tasks, without their arguments and checkpoints, which may be large.
func (s *Service) Tasks(ctx context.Context, actor access.Actor, filter TaskFilter) ([]models.Task, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	tasks := []models.Task{}
	query := s.DB.NewSelect().Model(&tasks).ExcludeColumn("args", "checkpoint")
	err := filter.page(query,
		paging.Equal("run_id", filter.RunID, true), paging.Equal("status", filter.Status, filter.Status != models.Finished),
		filter.resource(), paging.Equal("type", filter.Type, true)).Scan(ctx)
	return tasks, err
}

// Detail is a task and its attempts.
type Detail struct {
	*models.Task
	History []models.Attempt `json:"history"`
	// Duplicate says that an enqueue found this task under its unique key or its idempotency key, and made none.
	Duplicate bool `json:"duplicate,omitempty"`
}

// Task returns one task.
func (s *Service) Task(ctx context.Context, actor access.Actor, id string) (*Detail, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	return readDetail(ctx, s.DB, id)
}

func readDetail(ctx context.Context, db bun.IDB, id string) (*Detail, error) {
	task, err := findTask(ctx, db, id)
	if err != nil {
		return nil, err
	}
	detail := &Detail{Task: task, History: []models.Attempt{}}
	err = db.NewSelect().Model(&detail.History).Where("task_id = ?", task.ID).Order("number").Scan(ctx)
	return detail, err
}

func findTask(ctx context.Context, db bun.IDB, id string) (*models.Task, error) {
	return find[models.Task](ctx, db, "task", "task", id)
}

// CancelTask cancels a task and its descendants.
func (s *Service) CancelTask(ctx context.Context, actor access.Actor, id string) (Cancelled, error) {
	var cancelled Cancelled
	err := s.inOperatorTx(ctx, actor, func(ctx context.Context, tx *engine.Tx) error {
		task, err := findTask(ctx, tx, id)
		if err != nil {
			return err
		}
		cancelled.ID = task.ID
		if cancelled.Tasks, err = tx.CancelTask(ctx, task); err != nil {
			return err
		}
		if cancelled.Tasks == 0 && !task.CancelRequested {
			return fault.Conflict.New("the task %s has already ended, and so have all that it spawned", task.ID)
		}
		return actor.Audit(ctx, tx, "task.cancel", task.ID)
	})
	return cancelled, err
}

// RetryTask retries a task now, and returns the task that will run. That is the same task if it was waiting for a retry. If it failed
// or was cancelled, it is a copy in a new run.
func (s *Service) RetryTask(ctx context.Context, actor access.Actor, id string) (detail *Detail, err error) {
	err = s.inOperatorTx(ctx, actor, func(ctx context.Context, tx *engine.Tx) error {
		task, err := findTask(ctx, tx, id)
		if err != nil {
			return err
		}
		if id, err = s.retryTask(ctx, tx, actor, task); err != nil {
			return err
		}
		if detail, err = readDetail(ctx, tx, id); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "task.retry", task.ID)
	})
	if err != nil {
		return nil, err
	}
	return detail, nil
}

// retryTask returns the id of the task that will run. It cancels a waiting task whose resource has changed, since the next attempt
// would do the old work.
func (s *Service) retryTask(ctx context.Context, tx *engine.Tx, actor access.Actor, task *models.Task) (id string, err error) {
	run, outdated := &models.Run{Resource: enqueueRef(task.Type)}, false
	if task.RunID != "" {
		run, err = findRun(ctx, tx, task.RunID)
	}
	if err == nil && task.Status == models.Error {
		outdated, err = s.Resources.Outdated(ctx, tx, actor, run, task)
	}
	if err == nil && outdated {
		if _, err = tx.CancelTask(ctx, task); err == nil {
			task, err = findTask(ctx, tx, task.ID)
		}
	}
	if err != nil {
		return "", err
	}
	if hastened, err := tx.RetryNow(ctx, task.ID); err != nil || hastened {
		return task.ID, err
	}
	return s.retryEnded(ctx, tx, actor, run, task)
}

func (s *Service) retryEnded(ctx context.Context, tx *engine.Tx, actor access.Actor, cause *models.Run, task *models.Task) (id string, err error) {
	switch {
	case task.RetriedAs != "":
		return "", fault.Conflict.New("the task %s has been retried already, as %s", task.ID, task.RetriedAs)
	case task.Outcome == models.Partial:
		return "", fault.Conflict.New("the task %s did its work, and doing it again would not mend this: %s", task.ID, task.Error)
	case task.Outcome != models.Failed && task.Status != models.Cancel:
		return "", fault.Conflict.New("the task %s is %s: only one that failed or was cancelled can be retried", task.ID, task.Status)
	}
	run, err := s.Resources.Retry(ctx, tx, actor, cause, []string{task.ID})
	if err != nil {
		return "", err
	}
	return onlyTaskOf(ctx, tx, run)
}

func onlyTaskOf(ctx context.Context, tx *engine.Tx, run *models.Run) (id string, err error) {
	err = tx.NewRaw(`select id from sluice.task where run_id = ?`, run.ID).Scan(ctx, &id)
	return id, err
}
