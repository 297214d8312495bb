package audience

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/notice"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Approval is the arguments of an AUDIENCE_APPLY task.
type Approval struct {
	SelectionID int64 `json:"selection_id"`
}

// Approve starts a run over the frozen diff of one that was held.
func (s *Service) Approve(ctx context.Context, actor access.Actor, runID string) (run *models.Run, err error) {
	err = s.decide(ctx, actor, runID, models.Approved, func(ctx context.Context, tx *engine.Tx, f *found) error {
		ref := strings.ToLower(KindName) + "/" + f.snapshot.Name
		request := engine.RunRequest{
			Resource: ref, ResourceVersion: f.snapshot.Version, Lane: strings.ToLower(ref), Fired: f.snapshot.Fired,
			Trigger: models.Manual, Actor: actor.Name, CauseID: f.RunID, Params: f.snapshot.Params.Values.Plain(),
			Tasks: []worker.Request{ApplyTask.Request(Approval{f.ID}, worker.WithSummary(f.snapshot.Name))},
		}
		f.snapshot.Apply(&request)
		run, err = tx.StartRun(ctx, request)
		return err
	})
	return run, err
}

// Reject discards the diff of a run that was held. The next run selects anew.
func (s *Service) Reject(ctx context.Context, actor access.Actor, runID string) error {
	return s.decide(ctx, actor, runID, models.Rejected, func(ctx context.Context, tx *engine.Tx, f *found) error {
		_, err := tx.ExecContext(ctx, `delete from selection_member where selection_id = ?`, f.ID)
		if err != nil {
			return err
		}
		r := &models.Resource{}
		if err := tx.NewSelect().Model(r).Where("id = (select resource_id from audience where id = ?)", f.AudienceID).Scan(ctx); err != nil {
			return err
		}
		return notice.Clear(ctx, tx, r, models.OnHeld) // the next hold asks for a new decision
	})
}

func (s *Service) decide(ctx context.Context, actor access.Actor, runID string, decision models.SelectionState,
	then func(context.Context, *engine.Tx, *found) error,
) error {
	if err := actor.Require(access.Operator); err != nil {
		return err
	}
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		var ids []int64
		if err := tx.NewRaw(`select id from selection where run_id = ?`, connect.Text(runID)).Scan(ctx, &ids); err != nil {
			return err
		}
		if len(ids) == 0 {
			return fault.NotFound.New("there is no held run %s: `sluice runs list --status held` shows them", runID)
		}
		f, _, err := lockSelection(ctx, tx.Tx, ids[0], models.Held)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `update selection set state = ? where id = ?`, decision, f.ID); err != nil {
			return err
		}
		if err := then(ctx, tx, f); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, map[models.SelectionState]string{models.Approved: "run.approve", models.Rejected: "run.reject"}[decision], runID)
	})
}

var undecidable = map[models.SelectionState]string{
	models.Dry:      "it was a dry run",
	models.Approved: "it has been approved already",
	models.Rejected: "it has been rejected",
	models.Outdated: "a newer run has selected since, or the audience was deleted",
	models.Applied:  "its diff has been applied",
}

// lockSelection returns a selection that is in the wanted state, and stays so, and its audience.
func lockSelection(ctx context.Context, tx bun.IDB, id int64, wanted models.SelectionState) (*found, *models.Audience, error) {
	f, err := loadSelection(ctx, tx, id)
	if err != nil {
		return nil, nil, err
	}
	audience, err := lockAudience(ctx, tx, f.AudienceID, "no key update")
	if err == nil {
		err = tx.NewRaw(`select state from selection where id = ?`, id).Scan(ctx, &f.State)
	}
	if err == nil && f.State != wanted {
		err = fault.Conflict.New("the run %s waits for no decision: %s", f.RunID, undecidable[f.State])
	}
	return f, audience, err
}

// Apply applies an approved diff, unless a run that was ahead of it has selected since.
func Apply(ctx context.Context, task worker.Task, approval Approval) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		f, audience, err := lockSelection(ctx, tx, approval.SelectionID, models.Approved)
		if err != nil {
			return err
		}
		last, err := loadSelection(ctx, tx, audience.AppliedID)
		if err != nil {
			return err
		}
		runID, err := runOf(ctx, tx, task)
		if err != nil {
			return err
		}
		f.count(tx)
		return apply(ctx, tx, f, last, runID)
	})
}
