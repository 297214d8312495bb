package connect

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// keyPrefixes are the prefixes of the keys and channels of Sluice, asynq and redis_rate.
var keyPrefixes = []string{"sluice:", "asynq:", "rate:"}

// NamespacedRedis is a client that keeps all its keys and channels under "sluice:NAME:", so that it shares none with another
// installation or another asynq application.
//
// asynq has no option for this. Renaming its queues would not do: its lists of queues, servers and schedulers would still
// be shared, and every asynqmon would show both applications. Here asynq and asynqmon see only the usual names.
type NamespacedRedis struct {
	Redis
	namespace namespace
}

// NewNamespacedRedis returns a client that asks for its name at each command. It can be handed out at once, and used after Open.
func NewNamespacedRedis(name func() string) *NamespacedRedis {
	return &NamespacedRedis{namespace: name}
}

// Open gives the client its server. OpenRedis lists the forms of the address.
func (c *NamespacedRedis) Open(address string) (err error) {
	if c.Redis, err = OpenRedis(address); err == nil {
		FullClient(c.Redis).AddHook(c.namespace)
	}
	return err
}

// Qualified returns the name that a client's key or channel has on the server. A subscription needs it, because go-redis
// calls no hook for one.
func Qualified(client Redis, name string) string {
	if c, ok := client.(*NamespacedRedis); ok {
		return c.namespace.qualify(name)
	}
	return name
}

// namespace is the go-redis hook that renames keys and channels.
type namespace func() string

func (n namespace) qualify(name string) string {
	return "sluice:" + n() + ":" + strings.TrimPrefix(name, "sluice:")
}

func (namespace) DialHook(next redis.DialHook) redis.DialHook { return next }

func (n namespace) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		n.qualifyArgs(command)
		defer n.unqualifyReply(command)
		return next(ctx, command)
	}
}

func (n namespace) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		for _, command := range commands {
			n.qualifyArgs(command)
		}
		err := next(ctx, commands)
		for _, command := range commands {
			n.unqualifyReply(command)
		}
		return err
	}
}

// qualifyArgs renames the keys among a command's arguments, in place.
func (n namespace) qualifyArgs(command redis.Cmder) {
	args := command.Args()[1:]
	switch command.Name() {
	case "auth":
		return
	case "del", "exists", "eval", "evalsha":
		// Any argument may be a key. asynq also passes its scripts the prefixes from which they build more keys.
	default:
		args = args[:min(1, len(args))] // the others are values, such as the name of a user's queue
	}
	for i, arg := range args {
		key, _ := arg.(string)
		if slices.ContainsFunc(keyPrefixes, func(stem string) bool { return strings.HasPrefix(key, stem) }) {
			args[i] = n.qualify(key)
		}
	}
}

// unqualifyReply gives the keys in a script's reply their usual names. asynq labels a queue's figures with its keys.
func (n namespace) unqualifyReply(command redis.Cmder) {
	script, ok := command.(*redis.Cmd)
	if !ok {
		return
	}
	values, _ := script.Val().([]any)
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = strings.TrimPrefix(text, n.qualify(""))
		}
	}
}
