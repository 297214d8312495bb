package ownserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
)

const (
	watchInterval = 2 * time.Second
	// maxRestarts is how many restarts in a row are tried. The count begins again after stableDuration without one.
	maxRestarts    = 3
	stableDuration = time.Minute
	// minFreeBytes is the space below which a server's failure is blamed on the disk. PostgreSQL stops when it cannot
	// make a WAL segment of 16 MiB, and then frees what it has written of that segment.
	minFreeBytes = 32 << 20
)

// watch restarts a server that has stopped, until ctx ends. It calls failed instead if the disk is full, or if
// restarts have not helped.
func (s *Servers) watch(ctx context.Context, log *slog.Logger, failed func(error)) {
	var (
		restarts    int
		lastRestart time.Time
	)
	for timing.Sleep(ctx, watchInterval) == nil {
		trouble := s.check(ctx)
		if trouble == nil {
			continue
		}
		if time.Since(lastRestart) > stableDuration {
			restarts = 0
		}
		if full := s.checkSpace(); full != nil || restarts == maxRestarts {
			failed(cmp.Or(full, trouble))
			continue
		}
		log.WarnContext(ctx, "one of Sluice's own servers has stopped; starting it again")
		if err := s.start(ctx); err != nil && ctx.Err() == nil {
			log.ErrorContext(ctx, "cannot start the server", "error", err)
		}
		restarts, lastRestart = restarts+1, time.Now()
	}
}

// check returns an error if a server has stopped or cannot write.
func (s *Servers) check(ctx context.Context) error {
	for _, server := range []*server{&s.Postgres.server, &s.Redis.server} {
		if !server.alive() {
			return server.failure("keeps stopping")
		}
	}
	if err := s.Redis.ping(ctx); errors.Is(err, errCannotWrite) {
		return err
	}
	return nil
}

// checkSpace returns an error if the data folder's disk is full. The servers' logs often cannot say so, since they are
// on that disk too.
func (s *Servers) checkSpace() error {
	const remedy = "free some space there, or move the folder to a larger disk and set SLUICE_DATA_DIR"
	var disk syscall.Statfs_t
	known := syscall.Statfs(filepath.Join(s.dir, "servers"), &disk) == nil
	switch free := disk.Bavail * uint64(disk.Bsize); { //nolint:gosec // a block's size is positive
	case known && free < minFreeBytes:
		return fault.Unavailable.New("the disk of the data folder %s is full, with %s free: %s", s.dir, humanize.IBytes(free), remedy)
	case known && disk.Files > 0 && disk.Ffree == 0:
		return fault.Unavailable.New("the disk of the data folder %s is full, with no free inode: %s", s.dir, remedy)
	}
	return nil
}
