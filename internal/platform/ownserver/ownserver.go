// Package ownserver runs Sluice's own PostgreSQL and Redis as child processes in a data folder.
//
// Every process that uses a folder holds a shared lock on it. The first to arrive starts the servers, and the last to leave stops
// them. A lock ends with its process, so the next command stops the servers that a killed one left. The servers listen only on
// sockets inside the folder, which only its owner can enter. Nothing here deletes data.
package ownserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
)

const (
	pollInterval = 5 * time.Millisecond
	stopTimeout  = 2 * time.Minute
)

// Servers is one process's handle on the servers of a data folder.
type Servers struct {
	Postgres *Postgres
	Redis    *Redis

	dir     string
	users   *flock.Flock // shared by all who need the servers
	control *flock.Flock // held while they start or stop
	unwatch func()
}

// Exists says whether Open has made servers in dir.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "servers", "postgres"))
	return err == nil
}

// Open attaches to the servers in dir, and starts those that are not up. Until Close it restarts a server that dies. It calls
// failed with the cause whenever a restart cannot help.
func Open(ctx context.Context, dir string, log *slog.Logger, failed func(error)) (*Servers, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// The servers get a subfolder, so that making it private leaves the permissions of the user's folder alone.
	servers := filepath.Join(dir, "servers")
	if err := os.MkdirAll(servers, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w: set SLUICE_DATA_DIR to a folder that you can write", err)
	}
	s := &Servers{
		dir:     dir,
		users:   flock.New(filepath.Join(servers, "users.lock")),
		control: flock.New(filepath.Join(servers, "control.lock")),
		unwatch: func() {},
	}
	if s.Postgres, err = NewPostgres(filepath.Join(servers, "postgres")); err != nil {
		return nil, err
	}
	// PostgreSQL would restart itself without limit, and keep its socket meanwhile, so watch would not notice.
	s.Postgres.Args = []string{"-c", "restart_after_crash=off"}
	if s.Redis, err = NewRedis(filepath.Join(servers, "redis")); err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(s.checkSpace(), err, s.Close())
	}
	watching, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	s.unwatch = func() { cancel(); <-done }
	go func() {
		defer close(done)
		s.watch(watching, log, failed)
	}()
	return s, nil
}

func (s *Servers) start(ctx context.Context) error {
	return s.withControlLock(ctx, func() error {
		if err := s.users.RLock(); err != nil {
			return fmt.Errorf("lock the data folder: %w", err)
		}
		var both errgroup.Group
		both.Go(func() error { return s.Postgres.Start(ctx) })
		both.Go(func() error { return s.Redis.Start(ctx) })
		return both.Wait()
	})
}

// Close lets go of the servers, and stops them if nobody else needs them.
func (s *Servers) Close() error {
	s.unwatch()
	if !s.users.RLocked() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return s.withControlLock(ctx, func() error {
		if err := s.users.Unlock(); err != nil {
			return err
		}
		if last, err := s.users.TryLock(); err != nil || !last {
			return err
		}
		var both errgroup.Group
		both.Go(func() error { return s.Postgres.Stop(ctx) })
		both.Go(func() error { return s.Redis.Stop(ctx) })
		return errors.Join(both.Wait(), s.users.Unlock())
	})
}

func (s *Servers) withControlLock(ctx context.Context, fn func() error) error {
	if _, err := s.control.TryLockContext(ctx, pollInterval); err != nil {
		return fmt.Errorf("lock the data folder: %w", err)
	}
	return errors.Join(fn(), s.control.Unlock())
}
