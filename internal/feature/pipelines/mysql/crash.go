package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	mysqlerr "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

// truncatedMessage is in the server's answer when a binlog file ends with half an event.
const truncatedMessage = "truncated in the middle of event"

// truncatedError is the error of a stream that has reached such an end.
type truncatedError struct {
	error
	// next is the start of the following file.
	next pipeline.Position
}

func (e *truncatedError) Unwrap() error { return e.error }

// streamPastCrashes is stream, but it goes on in the next file if a crash has left half an event of a transaction that was
// then rolled back. MySQL removes such a transaction from its binlog, and MariaDB does not.
func (s *source) streamPastCrashes(ctx context.Context, from pipeline.Position, wanted func(tableName) bool, handle eventHandler) error {
	for {
		err := s.stream(ctx, from, wanted, handle)
		truncated, ok := errors.AsType[*truncatedError](err)
		if !ok {
			return err
		}
		from = truncated.next
		if rolledBack, checkErr := s.rolledBackBefore(ctx, from); checkErr != nil {
			return checkErr
		} else if !rolledBack {
			// This stream may run inside the handler of another, which must not take the end for its own and skip to it.
			return truncated.error
		}
	}
}

// rolledBackBefore reports whether the server is known to have rolled back an incomplete transaction at the end of the
// file before this one. It has if it began this file as it started, and commits only what its binlog has on disk. Without
// sync_binlog, a power cut can also leave the binlog with half of a transaction that was committed.
func (s *source) rolledBackBefore(ctx context.Context, file pipeline.Position) (restarted bool, err error) {
	setting, err := queryText(ctx, s.db, `select @@sync_binlog`)
	if err != nil || setting[0][0] != "1" {
		return false, err
	}
	ends, err := s.fileEnds(ctx)
	if err != nil || !slices.ContainsFunc(ends, func(end pipeline.Position) bool { return startOfFile(end) == file }) {
		return false, err
	}
	err = s.stream(ctx, file, nil, func(e *replication.BinlogEvent) (bool, error) {
		header, ok := e.Event.(*replication.FormatDescriptionEvent)
		restarted = ok && header.CreateTimestamp != 0 // only the first file after a start has this time
		return ok, nil
	})
	return restarted, err
}

// handleTornTransaction handles a transaction that is still open when the next file begins, as after a crash.
func (f *follower) handleTornTransaction(ctx context.Context) error {
	if f.standalone {
		return f.stopAll(f.all(), "the server crashed while it was logging a statement, which may have taken effect")
	}
	rolledBack, err := f.rolledBackBefore(ctx, startOfFile(f.read))
	switch {
	case err != nil:
		return err
	case !rolledBack:
		return f.stopAll(f.changed, "the server crashed while it was logging a transaction, and only sync_binlog = 1 ensures that it has not committed it")
	case len(f.changed) > 0:
		f.rolledBack[f.tx.Position] = true
		return fmt.Errorf("the server crashed after %s: %w", f.Format(f.tx.Position), pipeline.ErrRolledBack)
	}
	for _, t := range f.all() {
		created, err := queryText(ctx, f.db, `show create table `+f.resolve(t.shape.Name).String())
		if err != nil && !refusedWith(err, mysqlerr.ER_NO_SUCH_TABLE, mysqlerr.ER_BAD_DB_ERROR) {
			return err
		}
		if err == nil && innoDB.MatchString(created[0][1]) {
			continue
		}
		if err := f.stop(t, "the server crashed while it was logging a transaction, and only InnoDB is known to roll that back"); err != nil {
			return err
		}
	}
	return nil
}

var innoDB = regexp.MustCompile(`(?m)^\) ENGINE=InnoDB\b`)
