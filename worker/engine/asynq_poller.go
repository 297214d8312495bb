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

// pollInterval is how often a worker checks its queues, in case it has missed a wake-up.
const pollInterval = 80 * time.Millisecond

// maxFetch is the most messages that one round trip asks for.
const maxFetch = 32

// maxAdmitWait is the longest wait for room after which a dequeue is still sent. asynq dates a message's lease, and draws the
// order of the queues, before it calls the poller. After a longer wait both are out of date, so asynq is made to call again.
const maxAdmitWait = time.Second

var errDequeueAgain = errors.New("the worker has waited")

// newServer returns an asynq server on a poller, so that it costs little when idle and in an outage.
func newServer(p *poller, config asynq.Config, log *slog.Logger) *asynq.Server {
	config.Logger = asynqLogger{log}
	return asynq.NewServerFromRedisClient(p, config)
}

// poller is the Redis client under an asynq server, and saves round trips. By itself, asynq makes one for each queue, each message
// and each acknowledgement, and retries at once after an error.
//
// Only the server's dequeuing goroutine uses the fields, except for scripts, nonEmpty and woken.
type poller struct {
	*redis.Client
	server        connect.Redis           // the same client, with its namespace
	nonEmpty      map[string]*atomic.Bool // by pendingKey: whether the queue may hold a message
	checked       time.Time
	checkValidFor time.Duration // how long the result of checkQueues is trusted

	// Until idleUntil is closed, the poller waits for a message itself, because no wake-up can end asynq's sleep.
	idleUntil <-chan struct{}
	woken     Signal

	// admit waits until messages may be taken, and says how many. fetched is told how many were.
	admit   func() int
	fetched func(int)
	// overtake is offered the room for a queue that has a backlog, and returns how much it has used for tasks further back.
	overtake   func(queue string, room int) int
	backlogged map[string]bool // by pendingKey: the last dequeue did not find the queue empty
	// ready are messages that asynq has yet to be given, all from one queue.
	ready   []*redis.Cmd
	readyIn string

	scripts batcher[*redis.Cmd]
}

// newPoller returns the poller for a server that checks its queues once in each interval.
func newPoller(client connect.Redis, config asynq.Config, interval time.Duration) *poller {
	p := &poller{
		Client: connect.FullClient(client), server: client, nonEmpty: map[string]*atomic.Bool{}, checkValidFor: interval / 4, woken: NewSignal(),
		admit: func() int { return 1 }, fetched: func(int) {},
		overtake: func(string, int) int { return 0 }, backlogged: map[string]bool{},
	}
	for queue := range config.Queues {
		p.nonEmpty[pendingKey(queue)] = new(atomic.Bool)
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
	if !p.nonEmpty[queue].Swap(false) { // before the dequeue, so that a later wake-up is not lost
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

// idle waits while all the queues are empty.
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
	for _, nonEmpty := range p.nonEmpty {
		if nonEmpty.Load() {
			return true
		}
	}
	return false
}

// Eval sends a script with its text. asynq calls it when the server did not know the script, and EvalSha has it called when Redis
// is full.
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

// checkQueues finds the queues that hold messages, in one round trip.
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

// asynqLogger writes asynq's warnings and errors at the debug level. asynq reports an outage many times, and the engine's loops
// report it once.
type asynqLogger struct{ Log *slog.Logger }

func (l asynqLogger) Debug(...any)      {}
func (l asynqLogger) Info(...any)       {}
func (l asynqLogger) Warn(args ...any)  { l.Log.Debug("asynq: " + fmt.Sprint(args...)) }
func (l asynqLogger) Error(args ...any) { l.Warn(args...) }
func (l asynqLogger) Fatal(args ...any) { l.Log.Error("asynq: " + fmt.Sprint(args...)) }

// listen wakes the poller whenever a wake-up names one of its queues, until ctx ends.
func (p *poller) listen(ctx context.Context) {
	subscription := p.Subscribe(ctx, wakeupChannel(p.Client))
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for wakeup := range subscription.Channel() {
		for queue := range strings.SplitSeq(wakeup.Payload, "\n") {
			if nonEmpty, ours := p.nonEmpty[pendingKey(queue)]; ours {
				nonEmpty.Store(true)
				p.woken.Raise()
			}
		}
	}
}
