package flow

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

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
	order, _ := g.Order()
	for _, i := range order {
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
