package audience

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Kind is the kind Audience.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Operator, Takes: resource.DryRun | resource.Params,
		Check: s.check, Verify: s.verify, Saved: saved, Deleted: s.deleted, Start: s.start, LookUpTrace: s.trace, Reached: latestFireTime, Resume: resume,
	}
}

// saved creates the audience's row. It changes the row's dataset only if no run has been applied, is held or is under way.
func saved(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec) error {
	_, err := tx.ExecContext(ctx, `
		insert into sluice.audience as old (resource_id, name, dataset) select ?0, ?1, ?2
		where not exists (select from sluice.audience where resource_id = ?0 and dataset = ?2)
		on conflict (resource_id) do update set dataset = excluded.dataset
		where old.applied_id is null and not exists (select from sluice.selection where audience_id = old.id and state in ('held', 'approved'))
			and not exists (select from sluice.run where lane = ?3 and end_datetime is null and not cancel_requested)`,
		r.ID, r.Name, strings.ToLower(spec.Dataset), r.Key)
	return err
}

// deleted cancels the audience's open runs, forgets its members and removes its tags. It makes no calls.
func (s *Service) deleted(ctx context.Context, tx *engine.Tx, r *models.Resource) error {
	audience := &Audience{}
	if err := tx.NewSelect().Model(audience).Where("resource_id = ?", r.ID).Scan(ctx); err != nil {
		return err
	}
	if err := lockForDelete(ctx, tx, audience.ID); err != nil {
		return err
	}
	var open []string
	if err := tx.NewRaw(`select id from sluice.run where resource = ? and end_datetime is null`, r.Ref()).Scan(ctx, &open); err != nil {
		return err
	}
	for _, run := range open {
		if _, err := tx.CancelRun(ctx, run); err != nil {
			return err
		}
	}
	if err := outdateHeld(ctx, tx, audience.ID); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `
		delete from sluice.member where audience_id = ?0;
		update sluice.delivery set due = false, status = 'dropped' where audience_id = ?0 and due;
		update sluice.audience set applied_id = null where id = ?0`, audience.ID)
	if err != nil {
		return err
	}
	giver, err := tag.GiverOf(ctx, tx, s.Datasets, audience.Name, audience.Dataset)
	if err != nil {
		return err
	}
	return tx.Pgx(func(conn *pgx.Conn) error { return giver.TakeAll(ctx, conn) })
}

func (s *Service) start(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
	snapshot, err := s.takeSnapshot(ctx, tx, r, spec, options)
	return engine.RunRequest{Params: snapshot.Params.Values.Plain(), Tasks: []worker.Request{SelectTask.Request(snapshot, worker.WithSummary(r.Name))}}, err
}

// latestFireTime returns the fire time that the members reflect, or will reflect once the open runs have ended. It returns
// zero for an audience that has only onEach: such an audience keeps no members, so it may be backfilled for any time.
func latestFireTime(ctx context.Context, tx bun.IDB, r *models.Resource, spec *Spec) (time.Time, error) {
	if len(spec.OnEach) > 0 && len(spec.OnEnter)+len(spec.OnLeave) == 0 {
		return time.Time{}, nil
	}
	var (
		appliedID int64
		open      time.Time
	)
	err := tx.NewRaw(`
		select applied_id, (select max(fire_datetime) from sluice.run where resource = ? and end_datetime is null and not dry_run and not cancel_requested)
		from sluice.audience where resource_id = ?`, r.Ref(), r.ID).Scan(ctx, &appliedID, &open)
	if err != nil {
		return time.Time{}, err
	}
	last, err := loadSelection(ctx, tx, appliedID)
	if err != nil {
		return time.Time{}, err
	}
	return slices.MaxFunc([]time.Time{last.fired(), open}, time.Time.Compare), nil
}

// fired returns the selection's fire time, at the precision with which a run stores it.
func (sel *selection) fired() time.Time { return sel.snapshot.Fired.Truncate(time.Microsecond) }

// movesBackInTime reports whether the selection is older than the applied one. Such a run is normally refused when it
// starts. But a retry skips that check, and two runs that start at once do not see each other.
func (s *selector) movesBackInTime() bool {
	return s.snapshot.keepsMembers() && !s.snapshot.DryRun && s.fired().Before(s.last.fired())
}

// resume retries a run of a changed audience by starting a new run, which delivers all that is due with the current steps.
// It refuses if onEach calls have begun, because a new run would repeat them.
func resume(_ context.Context, _ bun.IDB, r *models.Resource, spec *Spec, tasks []models.Task) (resource.Resumption, error) {
	if len(spec.OnEach) > 0 && slices.ContainsFunc(tasks, func(t models.Task) bool { return t.Type == handlers.AudienceDeliver }) {
		return resource.Resumption{}, fault.Conflict.New(
			"%s has changed since this run began its calls: `sluice run %[1]s` runs it as it is now, with onEach for every match again", r.Ref())
	}
	return resource.Resumption{}, nil
}

// trace returns an audience's lineage. It links audiences by single tags: linked by the table of tags, each would be upstream of all others.
func (s *Service) trace(ctx context.Context, db bun.IDB, spec *Spec) (t resource.Trace, err error) {
	builtin, err := s.Datasets.Builtin(ctx, db, spec.Dataset)
	if err != nil {
		return t, err
	}
	tagTable, tagFields := resource.Table("", "member_tag"), []string{dataset.TagsField}
	if store := builtin.OwnTags(); store != nil {
		tagTable.Name = store.Table()
	}
	if builtin != nil {
		for _, list := range builtin.TagLists {
			tagFields = append(tagFields, list.Field)
		}
	}
	move := resource.Move{From: append(tagsIn(spec.Rule, tagFields), resource.Named(dataset.KindName, spec.Dataset))}
	for _, step := range slices.Concat(spec.OnEnter, spec.OnLeave, spec.OnEach) {
		if step.Destination != "" {
			move.To = append(move.To, resource.Named(action.DestinationKind, step.Destination))
			continue
		}
		inline := s.Actions.Trace(step.Spec, []resource.Place{tagTable})
		for _, each := range inline.Moves {
			move.To = append(move.To, each.To...)
		}
		t.SQL = append(t.SQL, inline.SQL...)
	}
	for i := range t.SQL {
		t.SQL[i].From = move.From
	}
	t.Moves = []resource.Move{move}
	return t, nil
}

func tagsIn(node rule.Node, fields []string) (tags []resource.Place) {
	var names resource.OneOrMore
	if node.Muted {
		return nil
	}
	if slices.Contains(fields, node.Field) && json.Unmarshal(node.Value, &names) == nil {
		for _, name := range slices.DeleteFunc(names, placeholder.In) {
			tags = append(tags, resource.Named(tag.KindName, name))
		}
	}
	for _, inner := range node.Rules {
		tags = append(tags, tagsIn(inner, fields)...)
	}
	return tags
}
