// Package notice decides which channels to notify, sends each notice as a task outside any run, and keeps the console's inbox.
//
// Each resource has one alarm for each channel and occasion. The channel is notified when the alarm is raised, and not
// again until the alarm has been cleared.
package notice

import (
	"context"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// RunEnded raises and clears the alarms of a run's resource, according to how the run ended.
func RunEnded(ctx context.Context, tx *engine.Tx, run *models.Run) error {
	if run.DryRun || run.ResourceVersion == 0 || run.Status == models.RunCancelled {
		return nil
	}
	var found []*models.Resource
	err := tx.ScanPrepared(ctx, &found, `
		select id, kind, name, spec from sluice.resource where key = $1 and delete_datetime is null and spec #> '{policy, notify}' is not null`,
		strings.ToLower(run.Resource))
	if err != nil || len(found) == 0 {
		return err
	}
	return eachChannel(found[0], tx, run.ID, func(a alarms) error { return a.updateAfterRun(ctx, run) })
}

// Raise raises an alarm that no run caused. The resource's channels are notified unless the alarm is on already. what ends the title.
func Raise(ctx context.Context, tx *engine.Tx, r *models.Resource, occasion models.Occasion, what, detail string) error {
	return eachChannel(r, tx, "", func(a alarms) error { return a.raise(ctx, occasion, what, detail) })
}

// Tell notifies a resource's channels without raising an alarm, for a state that no run ends. The caller must avoid duplicates.
func Tell(ctx context.Context, tx *engine.Tx, r *models.Resource, occasion models.Occasion, what, detail string) error {
	return eachChannel(r, tx, "", func(a alarms) error { return a.send(ctx, occasion, what, detail) })
}

// Clear ends an alarm, so that the next such occasion is notified again. The end of a failure is sent as a recovery.
func Clear(ctx context.Context, tx *engine.Tx, r *models.Resource, occasion models.Occasion) error {
	return eachChannel(r, tx, "", func(a alarms) error { return a.clear(ctx, occasion) })
}

// alarms are those of one resource on one channel.
type alarms struct {
	resource.Notify
	tx       *engine.Tx
	resource *models.Resource
	runID    string
}

func eachChannel(r *models.Resource, tx *engine.Tx, runID string, fn func(alarms) error) error {
	runnable, err := resource.RunnableOf(r)
	for _, notify := range runnable.Policy.Notify {
		if err := fn(alarms{notify, tx, r, runID}); err != nil {
			return err
		}
	}
	return err
}

func (a alarms) updateAfterRun(ctx context.Context, run *models.Run) error {
	partial, held, rejected := run.Status == models.RunPartial, run.Status == models.RunHeld, run.Counters["rejected"] > 0
	failed := run.Status == models.RunFailed || partial && (run.Tasks.Failed > 0 || run.Counters["failed"] > 0)
	var err error
	switch {
	case failed && partial:
		err = a.raise(ctx, models.OnFailure, "failed in part", "")
	case failed:
		err = a.raise(ctx, models.OnFailure, "failed", "")
	case !held:
		err = a.clear(ctx, models.OnFailure)
	}
	switch {
	case err != nil, failed && a.Wants(models.OnFailure): // a failure's notice has the rejected rows too
	case rejected:
		err = a.raise(ctx, models.OnRejected, "rejected rows", "")
	case partial && !failed:
		err = a.raise(ctx, models.OnRejected, "needs a look", "")
	case run.Status == models.RunSucceeded:
		err = a.clear(ctx, models.OnRejected)
	}
	switch {
	case err != nil, run.Status == models.RunFailed:
		return err
	case held:
		return a.raise(ctx, models.OnHeld, "waits for approval", "")
	}
	return a.clear(ctx, models.OnHeld)
}

// raise notifies the channel, unless the alarm is on already.
func (a alarms) raise(ctx context.Context, occasion models.Occasion, what, detail string) error {
	raised, err := a.change(ctx, `insert into sluice.alarm (resource_id, channel, occasion) values (?, ?, ?) on conflict do nothing`, occasion)
	if raised {
		return a.send(ctx, occasion, what, detail)
	}
	return err
}

func (a alarms) clear(ctx context.Context, occasion models.Occasion) error {
	ended, err := a.change(ctx, `delete from sluice.alarm where resource_id = ? and channel = ? and occasion = ?`, occasion)
	if ended && occasion == models.OnFailure {
		return a.send(ctx, models.OnRecovery, "has recovered", "")
	}
	return err
}

func (a alarms) change(ctx context.Context, statement string, occasion models.Occasion) (bool, error) {
	result, err := a.tx.ExecContext(ctx, statement, a.resource.ID, strings.ToLower(a.Channel), occasion)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}

func (a alarms) send(ctx context.Context, occasion models.Occasion, what, detail string) error {
	if !a.Wants(occasion) {
		return nil
	}
	return a.tx.Enqueue(ctx, a.runID, request(models.Notice{
		ID: models.NewID(), Channel: a.Channel, Occasion: occasion, Resource: a.resource.Ref(), RunID: a.runID,
		Title: a.resource.Ref() + " " + what, Detail: detail, Created: time.Now(),
	}))
}
