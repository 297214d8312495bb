package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/sluice/sluice/internal/platform/fault"
)

// redisPoolSize holds unless the URL has pool_size. The default of go-redis is ten for each of the machine's cores.
const redisPoolSize = 20

// Redis is the part of a client that most packages need. Types and signatures hold this and never *redis.Client: a
// package that can reach that type, even through another package's unexported field or method, takes about four CPU
// seconds longer to compile, because the compiler goes through its thousands of promoted methods.
type Redis interface {
	redis.Scripter
	Del(ctx context.Context, keys ...string) *redis.IntCmd
	Do(ctx context.Context, args ...any) *redis.Cmd
	InfoMap(ctx context.Context, sections ...string) *redis.InfoCmd
	Ping(ctx context.Context) *redis.StatusCmd
	Close() error
}

// FullClient returns the *redis.Client behind a client that OpenRedis made. Call it inside a function, and keep the result out of
// every type that another package can reach.
func FullClient(client Redis) *redis.Client {
	if c, ok := client.(*NamespacedRedis); ok {
		client = c.Redis
	}
	return client.(*redis.Client) //nolint:errcheck // OpenRedis makes no other type
}

// SharedRedis hands asynqmon the process's own client, with its TLS, its sentinels and its namespace.
type SharedRedis struct{ Client Redis }

// MakeRedisClient makes it an asynq.RedisConnOpt.
func (s SharedRedis) MakeRedisClient() any { return FullClient(s.Client) }

// OpenRedis returns a client for one of these, without connecting:
//
//	redis://[user:password@]host:6379/0, rediss://... for TLS, unix:///path/redis.sock
//	redis-sentinel://[user:password@]host:26379,host:26379/0?master=NAME, rediss-sentinel://... for TLS
//
// With TLS, ca=/path/ca.pem names the certificates to trust in place of the system's. With Sentinel, the user and the
// password serve for the master too, unless username= and password= give it its own.
func OpenRedis(address string) (Redis, error) {
	malformed := fault.Invalid.New("SLUICE_REDIS_URL is not of the form redis://user:password@host:6379/0, rediss://..., " +
		"unix:///path or redis-sentinel://host:26379,host:26379/0?master=NAME")
	address, ca := cutParameter(address, "ca")
	if scheme, _, _ := strings.Cut(address, "://"); strings.HasSuffix(scheme, "-sentinel") {
		options, err := redis.ParseFailoverURL(failoverURL(address))
		if err != nil || options.MasterName == "" {
			return nil, malformed
		}
		if err := useCA(options.TLSConfig, ca); err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.PoolSize = true, cmp.Or(options.PoolSize, redisPoolSize)
		if options.TLSConfig != nil {
			options.TLSConfig.ServerName = "" // each server is checked against its own name, not the first sentinel's
		}
		if options.Username == "" && options.Password == "" {
			options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
		}
		return redis.NewFailoverClient(options), nil
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		return nil, malformed // the parser's message would quote the password
	}
	if err := useCA(options.TLSConfig, ca); err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled, options.PoolSize = true, cmp.Or(options.PoolSize, redisPoolSize)
	return redis.NewClient(options), nil
}

// cutParameter takes out of an address a parameter that go-redis would refuse.
func cutParameter(address, name string) (rest, value string) {
	base, encoded, _ := strings.Cut(address, "?")
	query, err := url.ParseQuery(encoded)
	if err != nil || !query.Has(name) {
		return address, ""
	}
	value = query.Get(name)
	query.Del(name)
	return base + "?" + query.Encode(), value
}

func useCA(config *tls.Config, caFile string) (err error) {
	if caFile == "" {
		return nil
	}
	if config == nil {
		return fault.Invalid.New("SLUICE_REDIS_URL has ca= but no TLS: begin it with rediss:// or rediss-sentinel://")
	}
	config.RootCAs, err = ReadCA(caFile, "SLUICE_REDIS_URL")
	return err
}

// failoverURL turns a URL that names sentinels as asynq does into the form of go-redis, which has more options.
func failoverURL(address string) string {
	scheme, rest, _ := strings.Cut(address, "-sentinel://")
	end := strings.IndexAny(rest+"/", "/?")
	start := strings.LastIndex(rest[:end], "@") + 1
	hosts := strings.Split(rest[start:end], ",")
	parsed, err := url.Parse(scheme + "://" + rest[:start] + hosts[0] + rest[end:])
	if err != nil {
		return ""
	}
	query := parsed.Query()
	query["addr"] = hosts[1:]
	query.Set("master_name", query.Get("master"))
	query.Del("master")
	parsed.RawQuery = query.Encode()
	return parsed.String()
}

// QuietRedis stops go-redis from printing every failed dial, which its callers report anyway. It holds for the whole
// process, so only a main function calls it.
func QuietRedis() { logging.Disable() }

// The reasons why a Redis that answers cannot take work.
var (
	ErrRedisFull     = errors.New("Redis is full")
	ErrRedisReadOnly = errors.New("Redis refuses to write")
)

// PingRedis checks that the server answers and accepts writes. A full server and a replica both answer PING.
func PingRedis(ctx context.Context, client Redis) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := client.Ping(ctx).Err(); err != nil {
		return unreachableRedis(err)
	}
	// XX sets only a key that exists, so this stores nothing. Redis refuses it as it would any other write.
	err := client.Do(ctx, "set", "sluice:probe", "", "xx").Err()
	_, answered := errors.AsType[redis.Error](err)
	switch {
	case err == nil || errors.Is(err, redis.Nil):
		return nil
	case IsRedisFull(err):
		return fault.Unavailable.New("%w: raise its maxmemory, or free some of its memory", ErrRedisFull)
	case redis.IsReadOnlyError(err):
		return fault.Unavailable.New("%w, since it is a read-only replica: point SLUICE_REDIS_URL at the primary", ErrRedisReadOnly)
	case answered:
		return fault.Unavailable.New("%w (%w): check its log, and that Sluice's user may write the keys sluice:*", ErrRedisReadOnly, err)
	default:
		return unreachableRedis(err)
	}
}

func unreachableRedis(err error) error {
	if IsUnknownCA(err) {
		return fault.Unavailable.New("cannot trust Redis (%w): for a private CA, add ca=/path/ca.pem to the query of SLUICE_REDIS_URL", err)
	}
	return fault.Unavailable.New("cannot reach Redis (%w): start it, or correct SLUICE_REDIS_URL", err)
}

// IsRedisFull reports whether Redis refused a command for lack of memory. redis.IsOOMError looks only at the start of the
// answer, where Redis 6.2 puts words of its own if the command was in a script.
func IsRedisFull(err error) bool {
	answer, answered := errors.AsType[redis.Error](err)
	return answered && strings.Contains(answer.Error(), "OOM command not allowed")
}
