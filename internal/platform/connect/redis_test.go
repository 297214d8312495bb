package connect_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

func TestABadRedisURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for address, problem := range map[string]string{
		"redis://:hunter2@host:port":                      "is not of the form",
		"http://:hunter2@host":                            "is not of the form",
		"redis-sentinel://:hunter2@a:1,b:2":               "is not of the form",
		"redis-sentinel://:hunter2@a:1,b?master=m":        "is not of the form",
		"redis://:hunter2@host?ca=redis_test.go":          "no TLS",
		"rediss://:hunter2@host?ca=missing.pem":           "no such file",
		"rediss-sentinel://a:1?master=m&ca=redis_test.go": "holds no certificate",
	} {
		_, err := connect.OpenRedis(address)
		require.ErrorContains(t, err, problem, address)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// freePort is one that nothing listened on a moment ago.
func freePort(t *testing.T) string {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, err)
	return port
}

// tlsOnly is redis-server's arguments for a port with TLS.
func tlsOnly(port, ca string) []string {
	return []string{
		"--bind", "127.0.0.1", "--port", "0", "--tls-port", port, "--tls-cert-file", ca, "--tls-key-file", ca,
		"--tls-ca-cert-file", ca, "--tls-auth-clients", "no", "--tls-replication", "yes",
	}
}

// startWorker returns a function that has a task done, through the Redis at address.
func startWorker(t *testing.T, address string) (roundTrip func()) {
	client := testbed.OpenRedis(t, address)
	e := engine.New(engine.Config{DB: testbed.DB(t), Redis: client, Log: testbed.Logger(t)})
	require.NoError(t, connect.PingRedis(t.Context(), client))
	const echo worker.Type[any] = "echo"
	handled, stopped := make(chan string, 10), make(chan error, 1)
	require.NoError(t, e.Handle(echo.Handler(func(_ context.Context, task worker.Task, _ any) error { handled <- task.ID(); return nil })))
	go func() { stopped <- e.Work(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, testbed.Receive(t, stopped)) })
	return func() {
		enqueued, err := e.Enqueue(t.Context(), echo.Request(nil))
		require.NoError(t, err)
		assert.Equal(t, enqueued.ID, testbed.Receive(t, handled))
	}
}

func TestRedisOverTLS(t *testing.T) {
	t.Parallel()
	port, ca := freePort(t), testbed.PrivateCA(t)
	testbed.RedisServer(t, tlsOnly(port, ca)...)
	address := "rediss://127.0.0.1:" + port + "/1?max_retries=-1"
	require.ErrorContains(t, connect.PingRedis(t.Context(), testbed.OpenRedis(t, address)), "add ca=")
	require.Error(t, connect.PingRedis(t.Context(), testbed.OpenRedis(t, address+"&ca="+testbed.PrivateCA(t))))
	startWorker(t, address+"&ca="+ca)()
}

func TestAWorkerFollowsASentinelFailover(t *testing.T) {
	t.Parallel()
	ca := testbed.PrivateCA(t)
	node := func(args ...string) (*ownserver.Redis, string) {
		port := freePort(t)
		return testbed.RedisServer(t, slices.Concat(tlsOnly(port, ca), []string{"--repl-diskless-sync-delay", "0"}, args)...), port
	}
	master, masterPort := node()
	replica, _ := node("--replicaof", "127.0.0.1", masterPort)
	for _, server := range []*ownserver.Redis{master, replica} {
		require.NoError(t, testbed.OpenRedis(t, server.URL()).Do(t.Context(), "ACL", "SETUSER", "app", "on", ">hunter2", "~*", "&*", "+@all").Err())
	}
	testbed.Until(t, "the replica has caught up", func() bool {
		return strings.Contains(connect.FullClient(testbed.OpenRedis(t, replica.URL())).Info(t.Context()).Val(), "master_link_status:up")
	})

	port, dir := freePort(t), t.TempDir()
	config := filepath.Join(dir, "sentinel.conf")
	require.NoError(t, os.WriteFile(config, []byte("sentinel monitor main 127.0.0.1 "+masterPort+" 1\n"+
		"sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 3000\nuser app on >hunter2 ~* &* +@all\n"), 0o600))
	sentinel := exec.CommandContext(context.WithoutCancel(t.Context()), "redis-server",
		slices.Concat([]string{config, "--sentinel", "--dir", dir}, tlsOnly(port, ca))...)
	require.NoError(t, sentinel.Start())
	t.Cleanup(func() { assert.NoError(t, sentinel.Process.Kill()); _ = sentinel.Wait() })
	watcher := connect.FullClient(testbed.OpenRedis(t, "rediss://127.0.0.1:"+port+"?ca="+ca))
	testbed.Until(t, "the sentinel knows the replica", func() bool {
		return strings.Contains(watcher.Info(t.Context(), "sentinel").Val(), "slaves=1")
	})

	address := "rediss-sentinel://app:hunter2@127.0.0.1:" + port + ",127.0.0.1:" + port + "/0?master=main&ca=" + ca
	assert.Equal(t, "app", connect.FullClient(testbed.OpenRedis(t, address)).ACLWhoAmI(t.Context()).Val())
	roundTrip := startWorker(t, address)
	roundTrip()
	require.NoError(t, master.Crash(t.Context()))
	roundTrip()
}
