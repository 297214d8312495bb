package flow

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Service runs flows.
type Service struct{ Resources *resource.Store }

// checkpoint is the task's checkpoint.
type checkpoint struct {
	// RunID is the flow's run that wrote the checkpoint. If the current run is another, the checkpoint is a retry's copy.
	RunID string `json:"run_id"`
	Graph Graph  `json:"groups"`
}

// Advance starts the groups that may start, and ends the flow once none is left.
func (s *Service) Advance(ctx context.Context, task worker.Task, args Args) error {
	var now checkpoint
	if err := task.Resume(&now); err != nil {
		return err
	}
	now.Graph = now.Graph.regroup(args.Groups)
	err := task.Checkpoint(ctx, &now, func(ctx context.Context, own worker.Tx) error {
		tx, run := engine.TxOf(own), &models.Run{}
		if err := tx.NewSelect().Model(run).Where("id = (select run_id from sluice.task where id = ?)", task.ID()).Scan(ctx); err != nil {
			return err
		}
		if err := now.Graph.refresh(ctx, tx); err != nil {
			return err
		}
		if now.RunID != run.ID {
			now.RunID = run.ID
			now.Graph.resetForRetry()
		}
		options := resource.RunOptions{Trigger: models.Member, CauseID: run.ID, Fired: args.Fired, Params: args.Params, Setting: args.Setting}
		// This loops because a member that is refused ends at once, which may let another group start.
		for ready := now.Graph.updateStatuses(); len(ready) > 0; ready = now.Graph.updateStatuses() {
			for _, i := range ready {
				task.Log().InfoContext(ctx, "starts the group "+now.Graph[i].Name)
				if err := s.startGroup(ctx, tx, run.Actor, now.Graph[i].Members, options); err != nil {
					return err
				}
			}
		}
		return tx.WakeAfter(ctx, task.ID(), now.Graph.unfinishedRuns())
	})
	switch {
	case err != nil:
		return err
	case len(now.Graph.unfinishedRuns()) > 0:
		return engine.UntilWoken()
	}
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		now.Graph.reportOutcome(tx)
		return nil
	})
}

func (s *Service) startGroup(ctx context.Context, tx *engine.Tx, actor string, members []Member, options resource.RunOptions) error {
	for i := range members {
		member := &members[i]
		if member.Status != "" {
			continue
		}
		refusal, err := tx.Try(ctx, func() error {
			run, err := s.startMember(ctx, tx, actor, *member, options)
			if err == nil {
				*member = Member{Resource: run.Resource, RunID: run.ID, Status: run.Status}
			}
			return err
		})
		switch {
		case err != nil:
			return err
		case refusal == nil:
		case fault.Transient(refusal):
			return fmt.Errorf("start %s: %w", member.Resource, refusal)
		default:
			member.Status, member.Refusal = models.RunFailed, connect.Text(refusal.Error())
		}
	}
	return nil
}

// startMember starts a new run of a member, unless an earlier run can be continued.
func (s *Service) startMember(ctx context.Context, tx *engine.Tx, actor string, member Member, options resource.RunOptions) (*models.Run, error) {
	r, err := s.Resources.Find(ctx, tx, member.Resource)
	if err != nil {
		return nil, err
	}
	if member.Resumes != "" {
		if run, err := s.resumeMember(ctx, tx, actor, r, member.Resumes, options); run != nil || err != nil {
			return run, err
		}
	}
	if !s.Resources.Takes(r.Kind, resource.Params) {
		options.Params = nil
	}
	return s.Resources.Start(ctx, tx, actor, r, options)
}

// reportOutcome fails the flow if a group was skipped, or a member failed or was cancelled. A partial or held member makes it partial.
func (g Graph) reportOutcome(tx worker.Tx) {
	var causes, skipped []string
	failed := false
	for _, node := range g {
		if node.Status == Skipped {
			skipped, failed = append(skipped, node.Name), true
		}
		for _, member := range node.Members {
			if member.Status == "" {
				continue
			}
			if tx.Count("runs", 1); member.Status != models.RunSucceeded {
				causes = append(causes, fmt.Sprintf("in the group %s, %s", node.Name, member))
			}
			failed = failed || member.Status == models.RunFailed || member.Status == models.RunCancelled
		}
	}
	if len(skipped) > 0 {
		causes = append(causes, "skipped: "+strings.Join(skipped, ", "))
	}
	if reason := strings.Join(causes, "; "); failed {
		tx.Fail(reason)
	} else if reason != "" {
		tx.Partial(reason)
	}
}
