package flow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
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

// resume lets the retry of a changed flow continue from its checkpoint too. regroup fits that checkpoint to the new groups.
func resume(_ context.Context, _ bun.IDB, _ *models.Resource, _ *Spec, tasks []models.Task) (resource.Resumption, error) {
	return resource.Resumption{Checkpoint: tasks[0].Checkpoint}, nil
}

// regroup returns the graph of groups, with the runs that g has for their members. A member keeps its run if it has moved to another group, or
// if its group was renamed.
func (g Graph) regroup(groups []Group) Graph {
	regrouped := GraphOf(groups)
	unclaimed := map[string][]*Node{} // by resource
	for i := range g {
		for _, member := range g[i].Members {
			key := strings.ToLower(member.Resource)
			unclaimed[key] = append(unclaimed[key], &g[i])
		}
	}
	claimed := map[*Member]bool{}
	for _, anyGroup := range []bool{false, true} {
		for _, node := range regrouped {
			for j := range node.Members {
				member := &node.Members[j]
				key := strings.ToLower(member.Resource)
				at := slices.IndexFunc(unclaimed[key], func(old *Node) bool { return anyGroup || strings.EqualFold(old.Name, node.Name) })
				if at < 0 || claimed[member] {
					continue
				}
				old := unclaimed[key][at].Members
				*member = old[slices.IndexFunc(old, func(m Member) bool { return strings.EqualFold(m.Resource, key) })]
				claimed[member], unclaimed[key] = true, slices.Delete(unclaimed[key], at, at+1)
			}
		}
	}
	return regrouped
}

// resetForRetry resets the members that did not succeed, and all the groups after theirs, so that they start again.
func (g Graph) resetForRetry() {
	again := map[string]bool{}
	for _, i := range g.Order() {
		node := g[i]
		whole := slices.ContainsFunc(node.After, func(name string) bool { return again[name] })
		for j, member := range node.Members {
			again[node.Name] = again[node.Name] || whole || member.Status != models.RunSucceeded
			switch {
			case member.unfinished():
			case whole:
				node.Members[j] = Member{Resource: member.Resource}
			case member.Status != models.RunSucceeded:
				node.Members[j] = Member{Resource: member.Resource, Resumes: cmp.Or(member.RunID, member.Resumes)}
			}
		}
	}
}

// resumeMember returns the run that continues a member's unsuccessful run, or nil if the member must start from the beginning. If the member
// has been retried by itself, that retry counts, so that its work is not done twice. A nested flow continues from what failed in it. Any other
// member is retried only if a new run might repeat work, and that retry may be refused.
func (s *Service) resumeMember(ctx context.Context, tx *engine.Tx, actor string, r *models.Resource, runID string,
	options resource.RunOptions,
) (*models.Run, error) {
	last, err := latestRetry(ctx, tx, runID)
	switch {
	case err != nil || last == nil:
		return nil, err
	case last.Status == models.RunSucceeded || !last.Status.Ended():
		return last, nil
	}
	var ids []string
	if err := tx.NewRaw(`select id from sluice.task where run_id = ? and status <> 'FINISHED'`, last.ID).Scan(ctx, &ids); err != nil {
		return nil, err
	}
	tasks, err := tx.Retryable(ctx, ids)
	if fault.KindOf(err) == fault.Conflict { // nothing of that run can be retried
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if r.Kind == KindName {
		return s.Resources.RetryAsMember(ctx, tx, actor, last, ids, options)
	}
	if repeats, err := s.Resources.RestartRepeats(ctx, tx, r, tasks); err != nil || !repeats {
		return nil, err
	}
	return s.Resources.Retry(ctx, tx, access.Actor{Name: actor}, last, ids)
}

// latestRetry follows a run to its latest retry, through retries that each took over all the unfinished tasks. It returns nil if the run has
// been pruned.
func latestRetry(ctx context.Context, tx *engine.Tx, runID string) (last *models.Run, err error) {
	var tries []*models.Run
	err = tx.NewSelect().Model(&tries).Where("id = ?", runID).Scan(ctx)
	for err == nil && len(tries) == 1 {
		last, tries = tries[0], nil
		err = tx.NewSelect().Model(&tries).Where("cause_id = ? and trigger = ?", last.ID, models.Retry).
			Where("not exists (select from sluice.task where run_id = ? and status <> 'FINISHED' and retried_as is null)", last.ID).Scan(ctx)
	}
	return last, err
}
