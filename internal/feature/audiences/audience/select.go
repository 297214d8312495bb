package audience

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// selector is one attempt at an AUDIENCE_SELECT task.
type selector struct {
	*selection
	last   *selection // the applied selection, which the table member reflects
	tx     worker.Tx
	reader dataset.Reader
	where  rule.Condition
}

// Select handles an AUDIENCE_SELECT task. It finds the members and the diff, and applies the diff unless the run is dry or held.
// It is one transaction, so a read that fails changes nothing.
func (s *Service) Select(ctx context.Context, task worker.Task, snapshot Snapshot) error {
	values, err := s.Parameters.Read(ctx, task, snapshot.Params)
	if err != nil {
		return err
	}
	snapshot.fill(values)
	reader, where, err := s.openDataset(ctx, snapshot)
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	snapshot.Recorded = dataset.Recorded(reader.Fields())
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		sel := &selector{selection: &selection{snapshot: snapshot}, tx: tx, reader: reader, where: where}
		if err := sel.begin(ctx, task); err != nil {
			return err
		}
		d, err := sel.diff(ctx)
		if err != nil {
			return err
		}
		if problem := d.skippedKeysWarning(snapshot.Dataset.Key); problem != "" {
			task.Log().WarnContext(ctx, problem)
			tx.Count("skipped", d.keyless+d.RepeatedRows)
			if !snapshot.DryRun {
				tx.Partial(problem)
			}
		}
		return sel.save(ctx, d)
	})
}

func (s *Service) openDataset(ctx context.Context, snapshot Snapshot) (dataset.Reader, rule.Condition, error) {
	clock, err := clockAt(snapshot.Fired, snapshot.Zone)
	if err != nil {
		return nil, rule.Condition{}, err
	}
	reader, err := s.Datasets.Open(ctx, s.DB, snapshot.Dataset, clock.Zone)
	if err != nil {
		return nil, rule.Condition{}, err
	}
	where, err := rule.Resolve(snapshot.Rule, reader.Fields(), clock)
	if err != nil {
		reader.Close(ctx)
	}
	return reader, where, err
}

func (s *selector) begin(ctx context.Context, task worker.Task) (err error) {
	strength := "no key update"
	if s.snapshot.DryRun {
		strength = "key share"
	}
	audience, err := lockAudience(ctx, s.tx, s.snapshot.AudienceID, strength)
	if err != nil {
		return err
	}
	if s.last, err = loadSelection(ctx, s.tx, audience.AppliedID); err != nil {
		return err
	}
	s.AudienceID = audience.ID
	if s.RunID, err = runIDOf(ctx, s.tx, task); err != nil {
		return err
	}
	// A retry has the fire time of its first try, and must not take the place of a later run, even of one that is held.
	var stale bool
	err = s.tx.NewRaw(`
		select delete_datetime is not null or trigger = 'retry' and ? and exists (
			select from sluice.selection join sluice.run later on later.id = run_id
			where audience_id = ? and state <> 'dry' and later.fire_datetime > run.fire_datetime)
		from sluice.resource, sluice.run where resource.id = ? and run.id = ?`, s.snapshot.keepsMembers(), audience.ID, audience.ResourceID, s.RunID).Scan(ctx, &stale)
	if err == nil && (stale || s.movesBackInTime() || audience.Dataset != s.snapshot.Dataset.Name) {
		err = fault.Conflict.New("the audience has been changed, deleted or run since: `sluice run` starts a run of it as it is now")
	}
	return err
}

func (s *selector) save(ctx context.Context, d diff) (err error) {
	s.HoldReason = s.snapshot.Hold.reason(d, s.last.ID == 0)
	s.Selected, s.Entered, s.Left, s.Sample = d.selected, d.Entering+d.StillEntering, d.Leaving+d.StillLeaving, d.Sample
	if s.State = Held; s.snapshot.DryRun {
		s.State = Dry
	} else if err := outdateHeld(ctx, s.tx, s.AudienceID); err != nil {
		return err
	}
	if s.Snapshot, err = json.Marshal(s.snapshot); err != nil {
		return err
	}
	if _, err := s.tx.NewInsert().Model(&s.Selection).Returning("id").Exec(ctx); err != nil {
		return fmt.Errorf("record the selection: %w", err)
	}
	s.count(s.tx)
	if s.State == Dry {
		return nil
	}
	if err := s.freeze(ctx, d); err != nil {
		return err
	}
	if s.HoldReason == "" {
		return apply(ctx, s.tx, s.selection, s.last, s.RunID)
	}
	_, err = s.tx.ExecContext(ctx, `update sluice.run set held = true where id = ?`, s.RunID)
	return err
}

func (d diff) skippedKeysWarning(column string) string {
	var keyless, repeated string
	if d.keyless > 0 {
		keyless = fmt.Sprintf("%d matching rows were skipped, since their key (%s) is NULL or longer than %d bytes, or is not text", d.keyless, column, dataset.MaxKeyBytes)
	}
	if d.RepeatedRows > 0 {
		repeated = fmt.Sprintf("%d matching rows were skipped, since their key (%s) is repeated, such as %q; "+
			"a member with such a key neither enters nor leaves", d.RepeatedRows, column, d.RepeatedKey)
	}
	if keyless != "" && repeated != "" {
		return keyless + "; " + repeated
	}
	return cmp.Or(keyless, repeated)
}
