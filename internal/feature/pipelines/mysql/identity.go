package mysql

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

const replacedBy = "as after a rebuild, a restore, a failover or RESET MASTER"

// fileHeader tells a binlog file from another of the same name. A server that is rebuilt, restored or reset numbers its files
// as before, but creates them at another time.
type fileHeader struct{ serverID, created uint32 }

// binlogFiles has the header of each file that has been read, by the position at which the file starts.
type binlogFiles struct {
	sync.Mutex
	headers map[pipeline.Position]fileHeader
}

// identify is given each event of a stream with the start of the file that is being read, and returns that for the next event.
// It fails if the binlog has been replaced since this source first read it.
func (s *source) identify(file pipeline.Position, e *replication.BinlogEvent) (pipeline.Position, error) {
	replaced := false
	switch event := e.Event.(type) {
	case *replication.RotateEvent:
		number, err := numberOf(string(event.NextLogName))
		if err != nil {
			return 0, err
		}
		next := newPosition(number, firstOffset)
		file, replaced = next, next < file
	case *replication.FormatDescriptionEvent: // a server sends this first, wherever in the file a stream begins
		s.files.Lock()
		defer s.files.Unlock()
		header := fileHeader{e.Header.ServerID, e.Header.Timestamp}
		if known, seen := s.files.headers[file]; seen {
			replaced = known != header
		} else {
			s.files.headers[file] = header
		}
	}
	if replaced {
		return 0, pipeline.Lost("the binlog was replaced while it was being read, %s", replacedBy)
	}
	return file, nil
}

// readHeader reads the header of the file that a position is in.
func (s *source) readHeader(ctx context.Context, position pipeline.Position) error {
	return s.stream(ctx, startOfFile(position), nil, func(e *replication.BinlogEvent) (bool, error) {
		return e.Header.EventType == replication.FORMAT_DESCRIPTION_EVENT, nil
	})
}

// headerOf asks the server only about a file that has not been read yet.
func (s *source) headerOf(ctx context.Context, position pipeline.Position) (fileHeader, error) {
	for {
		s.files.Lock()
		header, seen := s.files.headers[startOfFile(position)]
		s.files.Unlock()
		if seen {
			return header, nil
		}
		if err := s.readHeader(ctx, position); err != nil {
			return fileHeader{}, err
		}
	}
}

// LogID implements pipeline.LogIdentifier. Savepoints store the result, so its format must not change.
func (s *source) LogID(ctx context.Context, position pipeline.Position) (string, error) {
	header, err := s.headerOf(ctx, position)
	return fmt.Sprintf("%d/%d/%s", header.serverID, header.created, s.uuid), err
}

// waitPastCreation waits until the second is over in which a position's file was created. No file that replaces it can then
// have the same header.
func (s *source) waitPastCreation(ctx context.Context, position pipeline.Position) error {
	header, err := s.headerOf(ctx, position)
	if err == nil {
		_, err = queryText(ctx, s.db, fmt.Sprintf(`select sleep(greatest(0, least(1, %d + 1 - unix_timestamp(now(6)))))`, header.created))
	}
	return err
}

// checkSavepoint fails unless the server still has the binlog that a subscription has read so far.
func (s *source) checkSavepoint(ctx context.Context, subscription pipeline.Subscription) error {
	ends, err := s.fileEnds(ctx)
	if err != nil {
		return err
	}
	from, reached := subscription.From, []pipeline.Position{subscription.From}
	if from < startOfFile(ends[0]) {
		return pipeline.Lost("the binlog %s has been purged", s.fileOf(from))
	}
	for _, t := range subscription.Tables {
		reached = append(reached, max(from, t.Copied))
	}
	for _, position := range reached {
		if !slices.ContainsFunc(ends, func(end pipeline.Position) bool { return startOfFile(end) == startOfFile(position) && position <= end }) {
			return pipeline.Lost("the binlog ends before the savepoint, %s, %s", s.Format(position), replacedBy)
		}
	}
	id, err := s.LogID(ctx, from)
	same := id == subscription.LogID
	if err == nil && subscription.LogID == "" { // this is all that can be checked of a savepoint without one
		same, err = s.betweenTransactions(ctx, from, ends[len(ends)-1])
	}
	if err == nil && !same {
		return pipeline.Lost("its %s is not the binlog that the pipeline has read, %s", s.fileOf(from), replacedBy)
	}
	return err
}
