package connect

import (
	"context"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/platform/fault"
)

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
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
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
