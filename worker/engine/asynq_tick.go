package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/hibiken/asynq"

	"github.com/sluice/sluice/internal/platform/connect"
)

const (
	tickTask         = "SCHEDULER_TICK"
	tickPollInterval = 200 * time.Millisecond
)

// StartTicks has asynq's periodic scheduler send a tick through Redis every second, and raises tick for each one that
// this process receives. It goes on until stop is called.
func (e *Engine) StartTicks(tick Signal) (stop func(), err error) {
	sender := asynq.NewSchedulerFromRedisClient(connect.FullClient(e.redis), &asynq.SchedulerOpts{Logger: asynqLogger{e.log}})
	if _, err := sender.Register("@every 1s", asynq.NewTask(tickTask, nil), asynq.Queue(TickQueue), asynq.MaxRetry(0)); err != nil {
		return nil, err
	}
	config := asynq.Config{Concurrency: 1, Queues: map[string]int{TickQueue: 1}, TaskCheckInterval: tickPollInterval}
	listener := newServer(newPoller(e.redis, config, tickPollInterval), config, e.log)
	if err := listener.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error { tick.Raise(); return nil })); err != nil {
		return nil, fmt.Errorf("listen for ticks: %w", err)
	}
	if err := sender.Start(); err != nil {
		listener.Shutdown()
		return nil, fmt.Errorf("start the tick: %w", err)
	}
	return func() {
		sender.Shutdown()
		listener.Shutdown()
	}, nil
}
