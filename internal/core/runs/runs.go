package runs

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// RunFilter picks runs.
type RunFilter struct {
	Filter
	Status models.RunStatus
}

// List returns runs, the newest first.
func (s *Service) List(ctx context.Context, actor access.Actor, filter RunFilter) ([]models.Run, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	runs := []models.Run{}
	status := paging.Equal("status", filter.Status, filter.Status != models.RunSucceeded)
	err := filter.page(s.DB.NewSelect().Model(&runs), status, filter.resource()).Scan(ctx)
	return runs, err
}

func findRun(ctx context.Context, db bun.IDB, id string) (*models.Run, error) {
	return find[models.Run](ctx, db, "run", "runs", id)
}

// LogEntry is one attempt at a task of a run.
type LogEntry struct {
	models.Attempt `bun:",extend"`

	Type    string `bun:"type,scanonly" json:"type"`
	Summary string `bun:"summary,scanonly" json:"summary,omitempty"`
	// TaskCreated and Place are its sort key.
	TaskCreated time.Time `bun:"create_datetime,scanonly" json:"-"`
	Place       string    `bun:"place,scanonly" json:"-"`
}

// Cursor returns where the log continues after this entry.
func (e LogEntry) Cursor() string { return models.Task{Created: e.TaskCreated, ID: e.Place}.Cursor() }

// Logs returns the attempts of a run, with what each logged: task by task, the oldest first.
func (s *Service) Logs(ctx context.Context, actor access.Actor, runID string, page paging.Request) ([]LogEntry, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	run, err := findRun(ctx, s.DB, runID)
	if err != nil {
		return nil, err
	}
	entries := []LogEntry{}
	// The tasks' index gives the order, so a page costs the same in a run of any size. paging.Filter says why it takes an array.
	attempts := s.DB.NewRaw(`
		select task_attempt.*, run_id, type, summary, create_datetime, task.id || lpad(number::text, 10, '0') as place
		from sluice.task join sluice.task_attempt on task_id = task.id where run_id = any (array[?])`, run.ID)
	query := s.DB.NewSelect().Model(&entries).ModelTableExpr("(?) attempt", attempts).
		ColumnExpr("?TableColumns, type, summary, create_datetime, place").Order("run_id")
	err = page.Oldest(query, "create_datetime", "place").Scan(ctx)
	return entries, err
}

// Cancelled is the result of cancelling a run or a task.
type Cancelled struct {
	ID string `json:"id"`
	// Tasks counts the tasks that had not ended. A running task ends when its handler returns.
	Tasks int `json:"tasks"`
}

// CancelRun cancels every task of a run that has not ended. What has committed stays.
func (s *Service) CancelRun(ctx context.Context, actor access.Actor, id string) (Cancelled, error) {
	var cancelled Cancelled
	err := s.inOperatorTx(ctx, actor, func(ctx context.Context, tx *engine.Tx) error {
		run, err := findRun(ctx, tx, id)
		if err != nil {
			return err
		}
		if run.Status.Ended() && run.Status != models.RunCancelled {
			return fault.Conflict.New("the run %s has already ended as %s", run.ID, run.Status)
		}
		cancelled.ID = run.ID
		if cancelled.Tasks, err = tx.CancelRun(ctx, run.ID); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "run.cancel", run.ID)
	})
	return cancelled, err
}

// RetryRun starts a run of the tasks that failed or were cancelled in one that has ended, with its resource as it is now.
func (s *Service) RetryRun(ctx context.Context, actor access.Actor, id string) (*models.Run, error) {
	var retry *models.Run
	err := s.inOperatorTx(ctx, actor, func(ctx context.Context, tx *engine.Tx) error {
		run, err := findRun(ctx, tx, id)
		if err != nil {
			return err
		}
		if !run.Status.Ended() {
			return fault.Conflict.New("the run %s has not ended: wait for it, or cancel it first", run.ID)
		}
		var tasks []string
		if err := tx.NewRaw(`select id from sluice.task where run_id = ? and status <> 'FINISHED'`, run.ID).Scan(ctx, &tasks); err != nil {
			return err
		}
		if retry, err = s.Resources.Retry(ctx, tx, actor, run, tasks); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "run.retry", run.ID)
	})
	return retry, err
}

// inOperatorTx runs fn in a transaction, for an actor who may start and stop work.
func (s *Service) inOperatorTx(ctx context.Context, actor access.Actor, fn func(context.Context, *engine.Tx) error) error {
	if err := actor.Require(access.Operator); err != nil {
		return err
	}
	return s.Engine.InTx(ctx, fn)
}
