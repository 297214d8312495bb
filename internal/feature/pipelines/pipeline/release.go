package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const (
	// releaseDelay gives a running task time to see that it is cancelled, so that it makes no new slot after the release.
	releaseDelay = 5 * time.Second
	// With the engine's backoff, a release waits a week for its source.
	releaseRetries = 1000
	// How long `delete` waits for the servers itself.
	releaseTimeout = 15 * time.Second
)

// deleted retires a pipeline's route, and leaves a task to release it.
func deleted(ctx context.Context, tx *engine.Tx, r *models.Resource) error {
	route, err := routeOf(ctx, tx, r)
	if err != nil {
		return err
	}
	var open []string
	err = tx.NewRaw(`
		with retired as (update sluice.pipeline set retired = true where id = ?0), forgotten as (delete from sluice.pipeline_table where pipeline_id = ?0)
		select id from sluice.run where lane = ?1 and status in ('queued', 'running')`, route.ID, r.Key).Scan(ctx, &open)
	for _, id := range open {
		if err == nil {
			_, err = tx.CancelRun(ctx, id)
		}
	}
	if err != nil {
		return err
	}
	return tx.Enqueue(ctx, "", ReleaseTask.Request(route,
		worker.WithSummary(r.Name), worker.WithDelay(releaseDelay), worker.WithRetry(worker.Retry{Max: releaseRetries})))
}

// releaseNow releases a deleted pipeline's routes without a worker. There may be no worker, and a slot would fill the source's disk.
func (s *Service) releaseNow(ctx context.Context, r *models.Resource) error {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	var routes []Route
	err := s.DB.NewSelect().Model(&routes).Where("resource_id = ? and retired", r.ID).Scan(ctx)
	for _, route := range routes {
		err = errors.Join(err, s.release(ctx, route))
	}
	if err != nil {
		return fmt.Errorf("a worker goes on trying to drop its slot and its savepoint: %w", err)
	}
	return nil
}

// Release drops the slot and the savepoint of a route that is retired. The target's tables stay.
func (s *Service) Release(ctx context.Context, task worker.Task, route Route) error {
	if err := s.release(ctx, route); err != nil {
		return err
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		_, err := tx.NewDelete().Model(&route).WherePK().Exec(ctx)
		return err
	})
}

func (s *Service) release(ctx context.Context, route Route) error {
	var begun bool
	if err := s.DB.NewRaw(`select exists (select from sluice.pipeline where id = ? and begun)`, route.ID).Scan(ctx, &begun); err != nil || !begun {
		return err
	}
	return errors.Join(s.releaseSource(ctx, route), s.releaseTarget(ctx, route))
}

func (s *Service) releaseSource(ctx context.Context, route Route) error {
	if route.Slot == "" {
		return nil
	}
	source, err := s.openSource(ctx, route)
	if err != nil {
		return wrap("the slot "+route.Slot, err)
	}
	defer source.Close(ctx)
	return wrap("the slot "+route.Slot, source.Release(ctx))
}

func (s *Service) releaseTarget(ctx context.Context, route Route) error {
	t, err := s.openTarget(ctx, route)
	if err != nil {
		return err
	}
	defer t.close(ctx)
	if err := t.evict(ctx); err != nil {
		return err
	}
	if there, err := t.hasSavepoints(ctx); err != nil || !there {
		return err
	}
	return t.exec(ctx, `with rejected as (delete from `+t.name(rejectedTable)+` where pipeline = $1)
		delete from `+t.name(savepointTable)+` where pipeline = $1`, route.ID)
}
