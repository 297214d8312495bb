package audience

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Approve starts a run over the frozen diff of one that was held.
func (s *Service) Approve(ctx context.Context, actor access.Actor, runID string) (run *models.Run, err error) {
	err = s.decide(ctx, actor, runID, Approved, func(ctx context.Context, tx *engine.Tx, sel *selection) error {
		ref := strings.ToLower(KindName) + "/" + sel.snapshot.Name
		request := engine.RunRequest{
			Resource: ref, ResourceVersion: sel.snapshot.Version, Lane: strings.ToLower(ref), Fired: sel.snapshot.Fired,
			Trigger: models.Manual, Actor: actor.Name, CauseID: sel.RunID, Params: sel.snapshot.Params.Values.Plain(),
			Tasks: []worker.Request{ApplyTask.Request(Approval{sel.ID}, worker.WithSummary(sel.snapshot.Name))},
		}
		sel.snapshot.Apply(&request)
		run, err = tx.StartRun(ctx, request)
		return err
	})
	return run, err
}

// Reject discards the diff of a run that was held. The next run selects anew.
func (s *Service) Reject(ctx context.Context, actor access.Actor, runID string) error {
	return s.decide(ctx, actor, runID, Rejected, func(ctx context.Context, tx *engine.Tx, sel *selection) error {
		_, err := tx.ExecContext(ctx, `delete from sluice.selection_member where selection_id = ?`, sel.ID)
		if err != nil {
			return err
		}
		r := &models.Resource{}
		if err := tx.NewSelect().Model(r).Where("id = (select resource_id from sluice.audience where id = ?)", sel.AudienceID).Scan(ctx); err != nil {
			return err
		}
		return notice.Clear(ctx, tx, r, models.OnHeld) // the next hold asks for a new decision
	})
}

func (s *Service) decide(ctx context.Context, actor access.Actor, runID string, decision SelectionState,
	then func(context.Context, *engine.Tx, *selection) error,
) error {
	if err := actor.Require(access.Operator); err != nil {
		return err
	}
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		var ids []int64
		if err := tx.NewRaw(`select id from sluice.selection where run_id = ?`, connect.Text(runID)).Scan(ctx, &ids); err != nil {
			return err
		}
		if len(ids) == 0 {
			return fault.NotFound.New("there is no held run %s: `sluice runs list --status held` shows them", runID)
		}
		sel, _, err := lockSelection(ctx, tx.Tx, ids[0], Held)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `update sluice.selection set state = ? where id = ?`, decision, sel.ID); err != nil {
			return err
		}
		if err := then(ctx, tx, sel); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, map[SelectionState]string{Approved: "run.approve", Rejected: "run.reject"}[decision], runID)
	})
}
