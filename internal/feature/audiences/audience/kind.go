package audience

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Kind is the kind Audience.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Operator, Takes: resource.DryRun | resource.Params,
		Check: s.check, Verify: s.verify, Saved: saved, Deleted: s.deleted, Start: s.start, LookUpTrace: s.trace, Reached: reached, Resume: resume,
	}
}

// saved changes the dataset only of an audience that has done nothing on the last one, and is not about to.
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

// deleted calls nobody: it cancels what is under way, forgets the members, and removes the audience's tags.
func (s *Service) deleted(ctx context.Context, tx *engine.Tx, r *models.Resource) error {
	audience := &Audience{}
	if err := tx.NewSelect().Model(audience).Where("resource_id = ?", r.ID).Scan(ctx); err != nil {
		return err
	}
	if err := lockOut(ctx, tx, audience.ID); err != nil {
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
	if err := outdate(ctx, tx, audience.ID); err != nil {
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
