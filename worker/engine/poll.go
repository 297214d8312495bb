package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// How often an idle worker looks at its queues. asynq's default of a second would be most of a short task's time.
const pollInterval = 80 * time.Millisecond

// The most messages that one round trip asks for.
const maxFetch = 32

// asynq dates a message's lease, and draws the order of the queues, before it asks. After a longer wait than this for
// room, it is made to ask anew.
const staleAfter = time.Second

var errAskAnew = errors.New("the worker was busy")

// NewServer returns an asynq server on the engine's Redis, which costs little when idle and in an outage.
func (e *Engine) NewServer(config asynq.Config) *asynq.Server {
	return e.serverOn(newPoller(e.Redis, config), config)
}

func (e *Engine) serverOn(p *poller, config asynq.Config) *asynq.Server {
	config.Logger = AsynqLogger{e.Log}
	return asynq.NewServerFromRedisClient(p, config)
}

// poller is the client under an asynq server, and spares it round trips. asynq makes one for each queue that it asks,
// one for each message and one for each acknowledgement, and after an error asks again at once.
//
// Only the server's one dequeuing goroutine uses the fields, but for scripts.
type poller struct {
	*redis.Client
	empty  map[string]bool // by the key of a queue's pending list
	looked time.Time
	fresh  time.Duration // how long a look holds: less than asynq's shortest sleep

	// admit waits until messages may be taken, and says how many. fetched is told how many were.
	admit   func() int
	fetched func(int)
	// ready are messages that asynq has yet to be given, all from one queue.
	ready   []*redis.Cmd
	readyIn string

	scripts batcher[*redis.Cmd]
}

func newPoller(client *redis.Client, config asynq.Config) *poller {
	p := &poller{Client: client, empty: map[string]bool{}, fresh: config.TaskCheckInterval / 4, admit: func() int { return 1 }, fetched: func(int) {}}
	for queue := range config.Queues {
		p.empty[redisKey(queue, "pending")] = false
	}
	p.scripts.gather, p.scripts.do = func() {}, func(scripts []*redis.Cmd) { p.send(context.Background(), scripts) }
	return p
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
	case errors.Is(err, errAskAnew):
	case !errors.Is(err, redis.Nil) && !errors.Is(err, redis.ErrNoScript) && !redis.HasErrorPrefix(err, "NOSCRIPT"):
		pause(ctx, outagePause)
	}
	return redis.NewCmdResult(nil, err)
}

func (p *poller) fetch(ctx context.Context, queue string, dequeue func() *redis.Cmd) error {
	began := time.Now()
	room := p.admit()
	if time.Since(began) > staleAfter {
		return errAskAnew
	}
	if err := p.look(ctx); err != nil || p.empty[queue] {
		return err
	}
	asked := make([]*redis.Cmd, min(room, maxFetch))
	for i := range asked {
		asked[i] = dequeue()
	}
	p.send(ctx, asked)
	err := asked[0].Err()
	p.ready, p.readyIn = slices.DeleteFunc(asked, func(answer *redis.Cmd) bool { return answer.Err() != nil }), queue
	p.fetched(len(p.ready))
	return err
}

// Eval is how a dequeue is sent again to a server that did not know its script.
func (p *poller) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	result := p.Client.Eval(ctx, script, keys, args...)
	if isDequeue(keys) && result.Err() == nil {
		p.fetched(1)
	}
	return result
}

func isDequeue(keys []string) bool {
	return len(keys) > 1 && strings.HasSuffix(keys[0], "}:pending") && strings.HasSuffix(keys[1], "}:paused")
}

// look finds the empty queues, in one round trip.
func (p *poller) look(ctx context.Context) error {
	if time.Since(p.looked) < p.fresh {
		return nil
	}
	pipe, found := p.Pipeline(), make(map[string]*redis.IntCmd, len(p.empty))
	for key := range p.empty {
		found[key] = pipe.Exists(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for key, exists := range found {
		p.empty[key] = exists.Val() == 0
	}
	p.looked = time.Now()
	return nil
}
