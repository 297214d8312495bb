package review

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/platform/fault"
)

// Options are the options of Publish, Rollback and Revoke.
type Options struct {
	// DryRun computes the impact, and changes nothing.
	DryRun bool
	// Digest, if set, comes from an earlier dry run. The change is refused unless its impact is the same as in that dry run.
	Digest string
}

// ErrImpactChanged is returned when a change's impact differs from its dry run's.
var ErrImpactChanged = fault.Conflict.New("nothing was changed, because the impact differs from that of the dry run: make a new dry run, and give its digest")

// Publish puts an extraction's approved candidates into its graph. It may be called again after more have been approved.
func (s *Service) Publish(ctx context.Context, actor access.Actor, id string, o Options) (impact *Impact, err error) {
	err = s.changeOrDryRun(ctx, o.DryRun, actor, id, func(ctx context.Context, in *reviewTx) error {
		if err := in.requireReviewable(ctx); err != nil {
			return err
		}
		if impact, err = in.preview(ctx, "publish", publishing, o); err != nil {
			return err
		}
		tally, err := in.tally(ctx)
		if impact.Pending = tally.Pending; err == nil {
			err = in.findBlocks(ctx, impact)
		}
		switch {
		case err != nil || o.DryRun:
			return err
		case impact.Blocked:
			return impact.refusal()
		case impact.Nodes == Changes{} && impact.Edges == Changes{}:
			return nil
		case impact.Digest != o.Digest:
			return ErrImpactChanged
		}
		// The time is read under the lock, so that it orders a graph's publications.
		if err := in.NewRaw(`select clock_timestamp()`).Scan(ctx, &in.extraction.Published); err != nil {
			return err
		}
		err = in.exec(ctx, `
			update sluice.kg_entity_candidate set publish_datetime = ?1
			where task_id = ?0 and `+publishing.moving+` and (status = 'approved' or exists (select from planned_node where uid = kg_entity_candidate.uid));
			update sluice.kg_relation_candidate set publish_datetime = ?1 where task_id = ?0 and `+publishing.moving, in.extraction.Published)
		if err != nil {
			return err
		}
		return in.apply(ctx, "publish", impact)
	})
	return impact, err
}

func (i *Impact) refusal() error {
	lines := []string{"nothing was published, since it is blocked:"}
	for _, reason := range i.Reasons {
		lines = append(lines, reason.Message)
	}
	if more := i.Blocks - int64(len(i.Reasons)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return fault.Conflict.New("%s", strings.Join(lines, "\n  "))
}

// Rollback takes out of the graph what no other published extraction supports. The approvals stay, and can be published again.
func (s *Service) Rollback(ctx context.Context, actor access.Actor, id string, o Options) (impact *Impact, err error) {
	err = s.changeOrDryRun(ctx, o.DryRun, actor, id, func(ctx context.Context, in *reviewTx) error {
		if impact, err = in.preview(ctx, "rollback", undoing, o); err != nil || o.DryRun || in.extraction.Published.IsZero() {
			return err
		}
		if impact.Digest != o.Digest {
			return ErrImpactChanged
		}
		return in.undo(ctx, "rollback", impact)
	})
	return impact, err
}

// Revoke is a permanent rollback, allowed at any stage. It withdraws the approvals, and the extraction accepts nothing more.
func (s *Service) Revoke(ctx context.Context, actor access.Actor, id string, o Options) (impact *Impact, err error) {
	err = s.changeOrDryRun(ctx, o.DryRun, actor, id, func(ctx context.Context, in *reviewTx) error {
		if impact, err = in.preview(ctx, "revoke", undoing, o); err != nil || o.DryRun || in.extraction.Status == extraction.Revoked {
			return err
		}
		if impact.Digest != o.Digest {
			return ErrImpactChanged
		}
		in.extraction.Status, in.extraction.Deadline = extraction.Revoked, time.Time{}
		err := in.undo(ctx, "revoke", impact)
		for _, t := range bothKinds {
			if err == nil {
				err = in.exec(ctx, `update ?1 set status = 'revoked' where task_id = ?0 and status = 'approved'`, t.candidate)
			}
			if err == nil {
				err = in.withdraw(ctx, t, in.sql(`select uid from ?1 where task_id = ?0 and status = 'revoked'`, t.candidate))
			}
		}
		return err
	})
	return impact, err
}

// preview returns the impact of an action. It has a digest only in a dry run, or if the caller has one to compare.
func (in *reviewTx) preview(ctx context.Context, action string, d direction, o Options) (*Impact, error) {
	impact, err := in.impact(ctx, d)
	if err == nil && (o.DryRun || o.Digest != "") {
		impact.Digest, err = in.digest(ctx, action)
	}
	return impact, err
}

// changeOrDryRun is change, except that a dry run needs only the viewer role and takes no lock.
func (s *Service) changeOrDryRun(ctx context.Context, dryRun bool, actor access.Actor, id string, fn func(context.Context, *reviewTx) error) error {
	if dryRun {
		return s.withExtraction(ctx, actor, access.Viewer, id, fn)
	}
	return s.change(ctx, actor, id, fn)
}

func (in *reviewTx) undo(ctx context.Context, action string, impact *Impact) error {
	for _, t := range bothKinds {
		if err := in.exec(ctx, `update ?1 set publish_datetime = null where task_id = ?0 and `+undoing.moving, t.candidate); err != nil {
			return err
		}
	}
	in.extraction.Published = time.Time{}
	return in.apply(ctx, action, impact)
}

// apply writes the plan to the confirm rows, and enqueues a sync if the graph has changed.
func (in *reviewTx) apply(ctx context.Context, action string, impact *Impact) error {
	const set = `
		status = case change when 'removed' then 'ROLLED_BACK' else 'PUBLISHED' end, sync_status = 'PENDING',
		properties = case change when 'removed' then confirm.properties else planned.properties end`
	err := in.exec(ctx, `
		update sluice.kg_entity_confirm confirm set name = planned.name, `+set+` from planned_node planned where confirm.uid = planned.uid and change <> 'unchanged';
		update sluice.kg_relation_confirm confirm set `+set+` from planned_edge planned where confirm.uid = planned.uid and change <> 'unchanged'`)
	if err == nil {
		err = extraction.Save(ctx, in, in.extraction)
	}
	if err == nil {
		err = in.audit(ctx, action, "nodes: %s; edges: %s", impact.Nodes, impact.Edges)
	}
	if err != nil || !impact.Nodes.changesGraph() && !impact.Edges.changesGraph() {
		return err
	}
	run, err := in.graph.EnqueueSync(ctx, in.Tx, in.actor)
	if err == nil {
		impact.RunID = run.ID
	}
	return err
}
