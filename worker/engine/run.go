package engine

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// RunRequest asks for a run.
type RunRequest struct {
	// Resource is what runs: kind/name, or for work without a resource, the command and its subject.
	Resource        string
	ResourceVersion int
	PlanID          string
	// Lane, if set, keeps the run from overlapping others of that lane: it queues behind them.
	Lane    string
	Trigger models.Trigger
	Actor   string
	CauseID string
	// DryRun marks a run that only finds what it would do.
	DryRun bool
	// Continuous marks a run whose first tasks have no end, and no time-out. See continuous.go.
	Continuous bool
	// Fired is the time that the run stands for; left out, now.
	Fired time.Time
	// Params are the values that it uses, as far as they are known.
	Params json.RawMessage
	// StartedWith is what a retry needs to know of how it was started.
	StartedWith json.RawMessage
	TaskSettings
	// Tasks are its first tasks.
	Tasks []worker.Request
}

// StartRun creates a run and its first tasks.
func (tx *Tx) StartRun(ctx context.Context, request RunRequest) (*models.Run, error) {
	drafts, err := tx.firstTaskRows(request)
	if err != nil {
		return nil, err
	}
	return tx.startRun(ctx, request, drafts)
}

func (tx *Tx) firstTaskRows(request RunRequest) ([]taskRow, error) {
	drafts, err := tx.engine.newTaskRows(request.Tasks, nil)
	if err != nil {
		return nil, err
	}
	for i := range drafts {
		if request.Lane != "" && !drafts[i].immediate {
			return nil, fault.Invalid.New("the first tasks of a run in a lane are due when its turn comes, and take no delay")
		}
		drafts[i].PlanID = request.PlanID
		drafts[i].apply(request.TaskSettings)
		if request.Continuous {
			drafts[i].TimeoutMS = continuousTimeoutMS
		}
	}
	return drafts, nil
}

func (tx *Tx) startRun(ctx context.Context, request RunRequest, drafts []taskRow) (*models.Run, error) {
	run := &models.Run{
		ID: models.NewID(), Resource: connect.Text(request.Resource), ResourceVersion: request.ResourceVersion,
		Lane: connect.Text(request.Lane), Trigger: request.Trigger, Actor: connect.Text(request.Actor), CauseID: request.CauseID,
		DryRun: request.DryRun, Fired: request.Fired, Params: request.Params, StartedWith: request.StartedWith,
		Tasks: models.Tally{Total: len(drafts)},
	}
	if run.Fired.IsZero() {
		run.Fired = time.Now()
	}
	if err := tx.insertRun(ctx, run); err != nil {
		return nil, fmt.Errorf("create the run: %w", err)
	}
	for i := range drafts {
		d := &drafts[i]
		d.RunID, d.Resource = run.ID, run.Resource
		if run.Status == models.RunQueued {
			d.Delay, d.immediate = "", false
		}
	}
	created, err := tx.insert(ctx, drafts)
	if err != nil {
		return nil, fmt.Errorf("create the run's tasks: %w", err)
	}
	if created < len(drafts) {
		return nil, fault.Conflict.New("a task of the same type and unique key has not ended yet")
	}
	return run, nil
}

// insertRun makes the run running if its lane is free, and otherwise queued. A unique index settles a race.
func (tx *Tx) insertRun(ctx context.Context, run *models.Run) error {
	if run.Tasks.Total == 0 { // no task would ever end it
		run.Status = run.Verdict()
		_, err := tx.NewInsert().Model(run).Value("end_datetime", "clock_timestamp()").Returning("*").Exec(ctx)
		if err != nil {
			return err
		}
		return tx.runEnded(ctx, run)
	}
	err := tx.NewInsert().Model(run).
		Value("status", `case when exists (select from sluice.run where lane = ? and status = 'queued') then 'queued' else 'running' end`, run.Lane).
		On("conflict (lane) where status = 'running' do nothing").Returning("status, counters, create_datetime").Scan(ctx)
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	run.Status = models.RunQueued
	_, err = tx.NewInsert().Model(run).Exec(ctx)
	return err
}
