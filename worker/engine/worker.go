package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
)

// Work is a worker: it takes tasks from Redis until ctx ends, and then shuts down in order. It also dispatches,
// reconciles and expires, so that recovery needs no other process.
func (e *Engine) Work(ctx context.Context) error {
	if len(e.handlers) == 0 {
		return errors.New("a worker needs a handler") // given no queue, asynq would empty the default one
	}
	r, stopped := e.startRunner(ctx, false), make(chan struct{})
	defer close(stopped)
	config := asynq.Config{
		Concurrency:       e.Concurrency + maxPrefetch + r.waitSlots.total, // the prefetcher decides how much of this is used
		Queues:            e.weights(),
		TaskCheckInterval: time.Millisecond,       // the poller does the waiting
		ShutdownTimeout:   100 * time.Millisecond, // by then every attempt has been recorded
	}
	fetcher := newPoller(e.redis, config, pollInterval)
	fetcher.admit, fetcher.fetched = func() int { return r.prefetch.admit(ctx) }, r.prefetch.fetch
	fetcher.idleUntil = ctx.Done()
	shares := newFairShare(r)
	fetcher.overtake = func(queue string, room int) int { return shares.overtake(ctx, queue, room) }
	server := newServer(fetcher, config, e.log)
	toPurge := make(chan string, 1) // a queue whose message had nothing to claim
	// The task's row holds its retries, time-out and cancel flag. So asynq's own are not used, and the end of delivered is
	// ignored.
	err := server.Start(asynq.HandlerFunc(func(delivered context.Context, delivery *asynq.Task) error {
		worked := false
		r.prefetch.arrive()
		defer func() { r.prefetch.leave(worked) }()
		var body payload
		if err := json.Unmarshal(delivery.Payload(), &body); err != nil {
			return fmt.Errorf("not a message of Sluice's: %w", err)
		}
		if worked = r.take(ctx, body.ID); !worked && ctx.Err() != nil {
			<-stopped // asynq puts back the messages that are still held when it shuts down
		} else if !worked {
			queue, _ := asynq.GetQueueName(delivered)
			select {
			case toPurge <- queue:
			default:
			}
		}
		return nil
	}))
	if err != nil {
		r.stop(0)
		return err
	}
	e.log.InfoContext(ctx, "worker started", "id", r.id, "queues", e.queues(), "concurrency", e.Concurrency,
		"redis_prefix", connect.Qualified(e.redis, ""))

	var loops sync.WaitGroup
	go fetcher.listen(ctx) // not waited for: it may be dialling a Redis that does not answer
	loops.Go(func() { e.announce(ctx, models.Process{ID: r.id, Role: models.WorkerRole, Queues: e.queues()}) })
	loops.Go(func() { e.purgeFronts(ctx, toPurge) })
	loops.Go(func() {
		e.Every(ctx, "dispatch", dispatchInterval, r.due, e.untilDrained(r.due, func(ctx context.Context) (int, error) {
			if err := e.makeDue(ctx); err != nil {
				return 0, err
			}
			if err := r.wakeParked(ctx, nil); err != nil {
				return 0, err
			}
			return e.dispatchDue(ctx)
		}))
	})
	loops.Go(func() {
		reconciler, again := &reconciler{Engine: e, grace: min(deliveryGrace, e.Lease)}, NewSignal()
		e.Every(ctx, "reconcile", reconcileInterval, again, e.untilDrained(again, reconciler.runOnce))
	})

	<-ctx.Done()
	loops.Go(server.Stop)
	r.stop(e.Grace)
	loops.Wait()
	server.Shutdown()
	shares.takers.Wait()
	e.log.InfoContext(ctx, "worker stopped", "id", r.id)
	return nil
}

// untilDrained wraps a pass so that another follows at once if it has sent many messages.
func (e *Engine) untilDrained(again Signal, pass func(context.Context) (int, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, e.Lease) // a cut connection may never answer
		defer cancel()
		sent, err := pass(ctx)
		if err == nil && sent >= dispatchBatchSize/2 {
			again.Raise()
		}
		return err
	}
}
