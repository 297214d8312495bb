package doctor

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/platform/connect"
)

func (f *Findings) redis(ctx context.Context, url string) error {
	client, err := connect.OpenRedis(url)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := connect.PingRedis(ctx, client); err != nil {
		return err
	}
	// INFO and not CONFIG GET, which hosted servers turn off.
	info := client.InfoMap(ctx)
	if err := info.Err(); err != nil {
		return fmt.Errorf("INFO failed (%w): let Sluice's user run it, since limits need the server's run_id", err)
	}
	version := info.Item("Server", "redis_version")
	// Valkey gives as its redis_version that of the Redis which it is compatible with.
	described := "version " + version
	if valkey := info.Item("Server", "valkey_version"); valkey != "" {
		described = "Valkey " + valkey
	}
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // one that does not read counts as too old
	switch {
	case major < 6 || major == 6 && minor < 2:
		f.add("redis", Failed, "version %s is too old: Sluice needs 6.2 or later", version)
	case info.Item("Cluster", "cluster_enabled") == "1":
		f.add("redis", Failed, "it is a cluster, which Sluice does not support: use one server, or Sentinel")
	case info.Item("Replication", "role") == "slave":
		f.add("redis", Failed, "it is a replica: point SLUICE_REDIS_URL at the primary")
	default:
		f.add("redis", OK, "%s", described)
	}
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "noeviction" {
		f.add("eviction", Warning, "maxmemory-policy is %s, so Redis may drop Sluice's keys, which delays tasks and limited calls: set it to noeviction", policy)
	} else {
		f.add("eviction", OK, "maxmemory-policy is noeviction")
	}
	return nil
}
