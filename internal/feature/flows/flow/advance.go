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

// Service has the task of this package.
type Service struct{ Resources *resource.Store }

// state is the task's checkpoint.
type state struct {
	// RunID is the flow's run that wrote it. In another run, it is a retry's copy.
	RunID string `json:"run_id"`
	Graph Graph  `json:"groups"`
}

// Advance starts the groups that may start, and ends the flow once none is left.
func (s *Service) Advance(ctx context.Context, task worker.Task, args Args) error {
	var now state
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
			now.Graph.reopen()
		}
		options := resource.RunOptions{Trigger: models.Member, CauseID: run.ID, Fired: args.Fired, Params: args.Params, Setting: args.Setting}
		// A member that is refused has ended at once, and may let another group start.
		for ready := now.Graph.judge(); len(ready) > 0; ready = now.Graph.judge() {
			for _, i := range ready {
				task.Log().InfoContext(ctx, "starts the group "+now.Graph[i].Name)
				if err := s.startGroup(ctx, tx, run.Actor, now.Graph[i].Members, options); err != nil {
					return err
				}
			}
		}
		return tx.WakeAfter(ctx, task.ID(), now.Graph.open())
	})
	switch {
	case err != nil:
		return err
	case len(now.Graph.open()) > 0:
		return engine.UntilWoken()
	}
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		now.Graph.conclude(tx)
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

// startMember starts a new run, unless an earlier one can go on.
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

// conclude fails a flow that has something to run again. One whose members only need a look is partial.
func (g Graph) conclude(tx worker.Tx) {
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
