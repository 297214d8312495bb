package firing

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// EventTask is the type of the task that evaluates a schedule's after, once a run of one of those resources has ended.
const EventTask = worker.Type[Event](handlers.EventCheck)

// Event is the end of a run that a resource follows.
type Event struct {
	FollowerID string `json:"follower_id"`
	RunID      string `json:"run_id"`
}

// completion is the end of a leader's run that has not yet fired the follower. A leader is a resource in the follower's after.
type completion struct {
	RunID  string
	Leader string
	Status models.RunStatus
	Ended  time.Time `bun:"end_datetime"`
}

// RunEnded records a run's end for the followers of its resource. A separate task starts them, so that they cannot fail this run.
func RunEnded(ctx context.Context, tx *engine.Tx, run *models.Run) error {
	if run.DryRun || run.ResourceVersion == 0 || run.Status == models.RunCancelled {
		return nil
	}
	var followers []struct {
		ID, Key string
		Rule    schedule.Rule `bun:"rule,type:jsonb"`
	}
	err := tx.ScanPrepared(ctx, &followers, `
		with followers as (
			select id, key, spec -> 'schedule' as rule from sluice.resource where follows <> '{}' and $1::text = any (follows) and delete_datetime is null
		), recorded as (
			insert into sluice.completion (follower_id, run_id, leader, status, end_datetime) select id, $2::text, $1, $3::text, $4::timestamptz from followers)
		table followers`, strings.ToLower(run.Resource), run.ID, run.Status, run.Ended)
	if err != nil {
		return err
	}
	var checks []worker.Request
	for _, follower := range followers {
		if !follower.Rule.Timed() {
			checks = append(checks, EventTask.Request(Event{follower.ID, run.ID},
				worker.WithSummary(follower.Key+" after "+run.Resource), worker.WithPriority(engine.MaxPriority)))
		}
	}
	return tx.Enqueue(ctx, run.ID, checks...)
}

// Check fires the follower, unless the completion has been used meanwhile.
func (s *Service) Check(ctx context.Context, task worker.Task, event Event) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		h, err := s.lockOne(ctx, engine.TxOf(tx), event.FollowerID, "update")
		if err != nil || h == nil || h.rule.Timed() {
			return err
		}
		var own []completion
		err = tx.NewRaw(`select run_id, leader, status, end_datetime from sluice.completion where follower_id = ? and run_id = ?`,
			h.ID, event.RunID).Scan(ctx, &own)
		now := time.Now().Truncate(time.Microsecond)
		if err != nil || len(own) == 0 || !slices.Contains(h.rule.After, own[0].Leader) || !h.times.Covers(now) {
			return err
		}
		firing := h.newFiring(now)
		if firing.Skipped == "" {
			err = h.startIfMet(ctx, firing, h.rule.Overlap, &own[0], resource.RunOptions{Trigger: models.Event, CauseID: event.RunID})
		}
		if err != nil {
			return err
		}
		if firing.RunID != "" {
			task.Log().InfoContext(ctx, "started "+h.Ref(), "run", firing.RunID)
		}
		return record(ctx, h.tx, firing)
	})
}

// startIfMet calls start if the schedule's after is met. The latest completion of each leader counts, except that own, if it is not nil,
// counts for its leader.
func (h *lockedSchedule) startIfMet(ctx context.Context, firing *models.Firing, overlap schedule.Overlap, own *completion, options resource.RunOptions) error {
	if len(h.rule.After) == 0 {
		return h.start(ctx, firing, overlap, options)
	}
	var latest []completion
	if own != nil {
		latest = append(latest, *own)
	}
	var stored []completion
	err := h.tx.NewRaw(`
		select distinct on (leader) run_id, leader, status, end_datetime from sluice.completion where follower_id = ?
		order by leader, end_datetime desc`, h.ID).Scan(ctx, &stored)
	if err != nil {
		return err
	}
	used, unmet := h.matchCompletions(append(latest, stored...), firing.Fired)
	if len(unmet) > 0 {
		firing.Skipped, firing.Detail = models.SkipUnmet, strings.Join(unmet, "; ")
		return nil
	}
	var pending string
	if own != nil && overlap == "" {
		overlap = schedule.Queue // A run that began before this completion may have missed the leader's changes.
		if pending, err = h.pendingRun(ctx); err != nil {
			return err
		}
	}
	if pending != "" {
		firing.Skipped, firing.Detail = models.SkipOverlap, "the run "+pending+" had not started yet, and covers this end too"
	} else if err := h.start(ctx, firing, overlap, options); err != nil || firing.RunID == "" {
		return err
	}
	// A completion makes the earlier ones of its leader stale, unless each is an event that fires by itself.
	each := own != nil && len(h.rule.After) == 1
	for _, c := range used {
		_, err := h.tx.ExecContext(ctx, `delete from sluice.completion where follower_id = ? and (run_id = ? or not ? and leader = ? and end_datetime < ?)`,
			h.ID, c.RunID, each, c.Leader, c.Ended)
		if err != nil {
			return err
		}
	}
	return nil
}

// pendingRun returns the id of a run that an earlier end has queued and that has not started, or "" if there is none.
func (h *lockedSchedule) pendingRun(ctx context.Context) (id string, err error) {
	err = h.tx.NewRaw(`
		select min(id) from sluice.run where resource = ? and end_datetime is null and status = 'queued' and trigger = ? and not cancel_requested`,
		h.Ref(), models.Event).Scan(ctx, &id)
	return id, err
}

// matchCompletions picks the first completion of each leader. It returns those that meet the rule, and a reason for each other leader.
func (h *lockedSchedule) matchCompletions(completions []completion, now time.Time) (used []completion, unmet []string) {
	for _, leader := range h.rule.After {
		switch i := slices.IndexFunc(completions, func(c completion) bool { return c.Leader == leader }); {
		case i < 0:
			unmet = append(unmet, "it waits for "+leader)
		case !h.rule.When.Met(completions[i].Status):
			unmet = append(unmet, fmt.Sprintf("%s ended as %s", leader, completions[i].Status))
		case h.rule.Within != "" && now.Sub(completions[i].Ended) > h.rule.Within.Value():
			unmet = append(unmet, fmt.Sprintf("%s ended more than %s before", leader, h.rule.Within))
		default:
			used = append(used, completions[i])
		}
	}
	return used, unmet
}
