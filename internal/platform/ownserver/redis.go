package ownserver

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Redis is a Redis server in a folder.
type Redis struct {
	server
	dir string

	// Args are further arguments for redis-server.
	Args []string
}

// NewRedis returns the server in dir, whether or not it exists yet.
func NewRedis(dir string) (*Redis, error) {
	sockets, err := socketDir(dir)
	return &Redis{dir: dir, server: server{
		name:    "Redis",
		socket:  filepath.Join(sockets, "redis.sock"),
		pidFile: filepath.Join(dir, "redis.pid"),
		logFile: dir + ".log",
	}}, err
}

// Socket is the path at which the server listens.
func (r *Redis) Socket() string { return r.socket }

// URL is the server's address.
func (r *Redis) URL() string { return (&url.URL{Scheme: "unix", Path: r.socket}).String() }

// Start returns once the server is ready, having started it if it was not up.
func (r *Redis) Start(ctx context.Context) error {
	if !r.alive() {
		program, err := exec.LookPath("redis-server")
		if err != nil {
			return notInstalled("redis-server", "redis-server", "redis")
		}
		if err := os.MkdirAll(r.dir, 0o700); err != nil {
			return err
		}
		cmd := detached(program, append([]string{
			"--port", "0", "--unixsocket", "redis.sock", "--unixsocketperm", "700", "--pidfile", "redis.pid",
			"--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction", "--loglevel", "warning",
			"--hz", "50", // Redis notices a signal to stop only at its next tick
		}, r.Args...)...)
		cmd.Dir = r.dir
		if err := r.launch(cmd); err != nil {
			return err
		}
	}
	return r.await(ctx, func() error { return r.ping(ctx) })
}

// ping returns errCannotWrite for a server that refuses commands because it cannot write its append-only file.
func (r *Redis) ping(ctx context.Context) error {
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: r.socket})
	defer client.Close()
	err := client.Ping(ctx).Err()
	if redis.HasErrorPrefix(err, "MISCONF") {
		return fault.Unavailable.New("Redis %w: %w", errCannotWrite, err)
	}
	return err
}

// Stop shuts the server down cleanly.
func (r *Redis) Stop(ctx context.Context) error { return r.stop(ctx, syscall.SIGTERM) }

// Crash kills the server, for tests.
func (r *Redis) Crash(ctx context.Context) error { return r.stop(ctx, syscall.SIGKILL) }
