package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
)

// How often a worker looks at its queues, for messages that no bell was heard for.
const pollInterval = 80 * time.Millisecond

// The most messages that one round trip asks for.
const maxFetch = 32

// asynq dates a message's lease, and draws the order of the queues, before it asks. After a longer wait than this for
// room, it is made to ask anew.
const maxAdmitWait = time.Second

var errDequeueAgain = errors.New("the worker has waited")

// newServer returns an asynq server on a poller, so that it costs little when idle and in an outage.
func newServer(p *poller, config asynq.Config, log *slog.Logger) *asynq.Server {
	config.Logger = asynqLogger{log}
	return asynq.NewServerFromRedisClient(p, config)
}

// poller is the client under an asynq server, and spares it round trips. asynq makes one for each queue that it asks,
// one for each message and one for each acknowledgement, and after an error asks again at once.
//
// Only the server's one dequeuing goroutine uses the fields, but for scripts, and what the bell sets.
type poller struct {
	*redis.Client
	server        connect.Redis           // the same client, with its namespace
	nonEmpty      map[string]*atomic.Bool // by the key of a queue's pending list: it may hold a message
	checked       time.Time
	checkValidFor time.Duration // how long a look holds

	// Until idleUntil is closed, the poller waits for a message itself, since no bell can end asynq's sleep.
	idleUntil <-chan struct{}
	woken     Signal

	// admit waits until messages may be taken, and says how many. fetched is told how many were.
	admit   func() int
	fetched func(int)
	// overtake is offered the room for a queue that has a backlog, and says how much of it went to tasks further back.
	overtake   func(queue string, room int) int
	backlogged map[string]bool // the last dequeue from it did not find it empty
	// ready are messages that asynq has yet to be given, all from one queue.
	ready   []*redis.Cmd
	readyIn string

	scripts batcher[*redis.Cmd]
}

// newPoller is for a server that is to look at its queues once in each interval.
func newPoller(client connect.Redis, config asynq.Config, interval time.Duration) *poller {
	p := &poller{
		Client: connect.FullClient(client), server: client, nonEmpty: map[string]*atomic.Bool{}, checkValidFor: interval / 4, woken: NewSignal(),
		admit: func() int { return 1 }, fetched: func(int) {},
		overtake: func(string, int) int { return 0 }, backlogged: map[string]bool{},
	}
	for queue := range config.Queues {
		p.nonEmpty[redisKey(queue, "pending")] = new(atomic.Bool)
	}
	p.scripts.delay, p.scripts.do = func() {}, func(scripts []*redis.Cmd) { p.send(context.Background(), scripts) }
	return p
}

// Subscribe listens in the client's namespace, where its messages are published.
func (p *poller) Subscribe(ctx context.Context, channels ...string) *redis.PubSub {
	qualified := make([]string, len(channels))
	for i, channel := range channels {
		qualified[i] = connect.Qualified(p.server, channel)
	}
	return p.Client.Subscribe(ctx, qualified...)
}

func (p *poller) send(ctx context.Context, scripts []*redis.Cmd) {
	pipe := p.Pipeline()
	for _, script := range scripts {
		_ = pipe.Process(ctx, script) // which only queues it
	}
	_, _ = pipe.Exec(ctx) // each has its own error
}

func evalSha(ctx context.Context, sha string, keys []string, args []any) *redis.Cmd {
	words := append(make([]any, 0, 3+len(keys)+len(args)), "evalsha", sha, len(keys))
	for _, key := range keys {
		words = append(words, key)
	}
	return redis.NewCmd(ctx, append(words, args...)...)
}

// EvalSha sends the scripts that come at once in one pipeline, and answers a dequeue itself where it can.
func (p *poller) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if !isDequeue(keys) {
		script := evalSha(ctx, sha, keys, args)
		p.scripts.add(script)
		return script
	}
	var err error
	if len(p.ready) == 0 {
		err = p.fetch(ctx, keys[0], func() *redis.Cmd { return evalSha(ctx, sha, keys, args) })
	}
	switch {
	case len(p.ready) > 0 && p.readyIn == keys[0]:
		first := p.ready[0]
		p.ready = p.ready[1:]
		return first
	case err == nil:
		err = redis.Nil
	case errors.Is(err, errDequeueAgain):
	case connect.IsRedisFull(err):
		err = redis.ErrNoScript // so that asynq calls Eval, which has the script's text
	case !errors.Is(err, redis.Nil) && !errors.Is(err, redis.ErrNoScript) && !redis.HasErrorPrefix(err, "NOSCRIPT"):
		_ = timing.Sleep(ctx, outageRetryDelay)
	}
	return redis.NewCmdResult(nil, err)
}

func (p *poller) fetch(ctx context.Context, queue string, dequeue func() *redis.Cmd) error {
	began := time.Now()
	room := min(p.admit(), maxFetch)
	if time.Since(began) > maxAdmitWait {
		return errDequeueAgain
	}
	if err := p.checkQueues(ctx); err != nil {
		return err
	}
	if !p.nonEmpty[queue].Swap(false) { // before the dequeue, so that a ring after it counts
		return p.idle(ctx)
	}
	if p.backlogged[queue] {
		if room -= p.overtake(queue, room); room == 0 {
			p.nonEmpty[queue].Store(true)
			return errDequeueAgain
		}
	}
	asked := make([]*redis.Cmd, room)
	for i := range asked {
		asked[i] = dequeue()
	}
	p.send(ctx, asked)
	err := asked[0].Err()
	p.backlogged[queue] = !errors.Is(asked[len(asked)-1].Err(), redis.Nil)
	if p.backlogged[queue] {
		p.nonEmpty[queue].Store(true)
	}
	p.ready, p.readyIn = slices.DeleteFunc(asked, func(answer *redis.Cmd) bool { return answer.Err() != nil }), queue
	p.fetched(len(p.ready))
	return err
}

// idle waits while no queue is stocked.
func (p *poller) idle(ctx context.Context) (err error) {
	for p.idleUntil != nil && !p.anyNonEmpty() {
		select {
		case <-p.idleUntil:
			return nil
		case <-p.woken:
		case <-time.After(pollInterval):
			if err := p.checkQueues(ctx); err != nil {
				return err
			}
		}
		err = errDequeueAgain
	}
	return err
}

func (p *poller) anyNonEmpty() bool {
	for _, stocked := range p.nonEmpty {
		if stocked.Load() {
			return true
		}
	}
	return false
}

// allowWhenFull is put before a dequeue, and deletes a key that never exists. A full Redis refuses a script only if its
// first write may take memory, as a dequeue's does. Without this, a backlog that has filled Redis could never drain.
const allowWhenFull = `redis.call("DEL", KEYS[1] .. ":none")`

// Eval is how a dequeue is sent again to a server that did not know its script, or that is full.
func (p *poller) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	if !isDequeue(keys) {
		return p.Client.Eval(ctx, script, keys, args...)
	}
	result := p.Client.Eval(ctx, script, keys, args...)
	if connect.IsRedisFull(result.Err()) {
		result = p.Client.Eval(ctx, allowWhenFull+"\n"+script, keys, args...)
	}
	if err := result.Err(); err == nil {
		p.fetched(1)
	} else if !errors.Is(err, redis.Nil) {
		_ = timing.Sleep(ctx, outageRetryDelay)
	}
	return result
}

func isDequeue(keys []string) bool {
	return len(keys) > 1 && strings.HasSuffix(keys[0], "}:pending") && strings.HasSuffix(keys[1], "}:paused")
}

// checkQueues finds the stocked queues, in one round trip.
func (p *poller) checkQueues(ctx context.Context) error {
	if time.Since(p.checked) < p.checkValidFor {
		return nil
	}
	pipe, found := p.Pipeline(), make(map[string]*redis.IntCmd, len(p.nonEmpty))
	for key := range p.nonEmpty {
		found[key] = pipe.Exists(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for key, exists := range found {
		if exists.Val() > 0 {
			p.nonEmpty[key].Store(true)
		}
	}
	p.checked = time.Now()
	return nil
}

// asynqLogger takes asynq's log at the debug level. What it reports of an outage, many times over, the engine's own
// loops report once.
type asynqLogger struct{ Log *slog.Logger }

func (l asynqLogger) Debug(...any)      {}
func (l asynqLogger) Info(...any)       {}
func (l asynqLogger) Warn(args ...any)  { l.Log.Debug("asynq: " + fmt.Sprint(args...)) }
func (l asynqLogger) Error(args ...any) { l.Warn(args...) }
func (l asynqLogger) Fatal(args ...any) { l.Log.Error("asynq: " + fmt.Sprint(args...)) }
