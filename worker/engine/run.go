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
	// Lane, if set, is a key for mutual exclusion: the runs of one lane run one at a time, in the order of their creation.
	Lane    string
	Trigger models.Trigger
	Actor   string
	CauseID string
	// DryRun marks a run that only finds what it would do.
	DryRun bool
	// Continuous marks a run whose first tasks have no end, and no time-out. See continuousTimeoutMS.
	Continuous bool
	// Fired is the time that the run stands for; left out, now.
	Fired time.Time
	// Params are the values of the run's parameters, as far as they are known.
	Params json.RawMessage
	// StartedWith records how the run was started, for a retry.
	StartedWith json.RawMessage
	TaskSettings
	// Tasks are the run's first tasks.
	Tasks []worker.Request
}

// StartRun creates a run and its first tasks.
func (tx *Tx) StartRun(ctx context.Context, request RunRequest) (*models.Run, error) {
	rows, err := tx.firstTaskRows(request)
	if err != nil {
		return nil, err
	}
	return tx.startRun(ctx, request, rows)
}

func (tx *Tx) firstTaskRows(request RunRequest) ([]taskRow, error) {
	rows, err := tx.engine.newTaskRows(request.Tasks, nil)
	if err != nil {
		return nil, err
	}
	for i := range rows {
		if request.Lane != "" && !rows[i].immediate {
			return nil, fault.Invalid.New("the first tasks of a run in a lane are due when its turn comes, and take no delay")
		}
		rows[i].PlanID = request.PlanID
		rows[i].apply(request.TaskSettings)
		if request.Continuous {
			rows[i].TimeoutMS = continuousTimeoutMS
		}
	}
	return rows, nil
}

func (tx *Tx) startRun(ctx context.Context, request RunRequest, rows []taskRow) (*models.Run, error) {
	run := &models.Run{
		ID: models.NewID(), Resource: connect.Text(request.Resource), ResourceVersion: request.ResourceVersion,
		Lane: connect.Text(request.Lane), Trigger: request.Trigger, Actor: connect.Text(request.Actor), CauseID: request.CauseID,
		DryRun: request.DryRun, Fired: request.Fired, Params: request.Params, StartedWith: request.StartedWith,
		Tasks: models.Tally{Total: len(rows)},
	}
	if run.Fired.IsZero() {
		run.Fired = time.Now()
	}
	if err := tx.insertRun(ctx, run); err != nil {
		return nil, fmt.Errorf("create the run: %w", err)
	}
	for i := range rows {
		row := &rows[i]
		row.RunID, row.Resource = run.ID, run.Resource
		if run.Status == models.RunQueued {
			row.Delay, row.immediate = "", false
		}
	}
	created, err := tx.insert(ctx, rows)
	if err != nil {
		return nil, fmt.Errorf("create the run's tasks: %w", err)
	}
	if created < len(rows) {
		return nil, fault.Conflict.New("a task of the same type and unique key has not ended yet")
	}
	return run, nil
}

// insertRun makes the run running if its lane is free, and otherwise queued. A unique index decides a race.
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
