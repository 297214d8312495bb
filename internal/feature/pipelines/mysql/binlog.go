package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	mysqlerr "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
)

// firstOffset is that of a file's first event.
const firstOffset = 4

// newPosition packs a file's number into the upper 32 bits of a position, and an offset into the lower ones.
func newPosition(file uint64, offset uint32) pipeline.Position {
	return pipeline.Position(file<<32 | uint64(offset))
}

func numberOf(file string) (uint64, error) {
	return strconv.ParseUint(file[strings.LastIndex(file, ".")+1:], 10, 32)
}

func positionOf(file, offset string) (pipeline.Position, error) {
	number, fileErr := numberOf(file)
	bytes, err := strconv.ParseUint(offset, 10, 32)
	return newPosition(number, uint32(bytes)), errors.Join(fileErr, err)
}

func (s *source) fileOf(position pipeline.Position) string {
	return fmt.Sprintf("%s.%06d", s.binlogBase, position>>32)
}

func offsetOf(position pipeline.Position) uint32 { return uint32(position) } //nolint:gosec // its lower half

func startOfFile(position pipeline.Position) pipeline.Position {
	return newPosition(uint64(position>>32), firstOffset)
}

func (s *source) Format(position pipeline.Position) string {
	return fmt.Sprint(s.fileOf(position), ":", offsetOf(position))
}

// status returns the binlog's current file, its offset, binlog_do_db and binlog_ignore_db.
func (s *source) status(ctx context.Context) ([]string, error) {
	rows, err := queryText(ctx, s.db, `show master status`)
	if refusedWith(err, mysqlerr.ER_PARSE_ERROR) { // MySQL 8.4 has only its new name
		rows, err = queryText(ctx, s.db, `show binary log status`)
	}
	if !fault.Transient(err) {
		return nil, errNoMonitoring
	}
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, errNoBinlog)
	}
	return rows[0], nil
}

var (
	errNoBinlog     = fault.Invalid.New("it writes no binlog: start it with log_bin and binlog_format=ROW, or use the mode full")
	errNoMonitoring = fault.Forbidden.New("its user may not see where the binlog stands: grant it REPLICATION CLIENT and REPLICATION SLAVE on *.*")
)

func (s *source) End(ctx context.Context) (pipeline.Position, error) {
	status, err := s.status(ctx)
	if err != nil {
		return 0, err
	}
	return positionOf(status[0], status[1])
}

func (s *source) CheckLog(ctx context.Context, subscription pipeline.Subscription) error {
	if err := s.checkSettings(ctx); err != nil {
		return err
	}
	status, err := s.status(ctx)
	if err != nil {
		return err
	}
	s.binlogBase = status[0][:strings.LastIndex(status[0], ".")]
	var locking error
	for _, t := range subscription.Tables {
		schema := s.resolve(t.Name).schema
		if status[2] != "" && !slices.Contains(strings.Split(status[2], ","), schema) || slices.Contains(strings.Split(status[3], ","), schema) {
			return fault.Invalid.New("its binlog leaves out the database %s: change binlog_do_db or binlog_ignore_db", schema)
		}
		if t.Copying && !s.maria {
			locking = cmp.Or(locking, s.checkLocking(ctx, schema))
		}
	}
	from, err := s.Subscribe(ctx, subscription)
	if err != nil {
		return err
	}
	// Only reading tells whether its user may.
	return cmp.Or(s.readHeader(ctx, from), locking)
}

func (s *source) Subscribe(ctx context.Context, subscription pipeline.Subscription) (pipeline.Position, error) {
	if subscription.From != 0 {
		return subscription.From, s.checkSavepoint(ctx, subscription)
	}
	from, err := s.End(ctx)
	if at := subscription.StartAt; err == nil && at != "" && !strings.EqualFold(at, pipeline.Now) {
		from, err = s.findStart(ctx, at, from)
	}
	if err != nil {
		return 0, err
	}
	return from, s.waitPastCreation(ctx, from)
}

// fileEnds returns the position at which each file that the server still has ends, oldest first.
func (s *source) fileEnds(ctx context.Context) ([]pipeline.Position, error) {
	files, err := queryText(ctx, s.db, `show binary logs`)
	if err != nil || len(files) == 0 {
		return nil, cmp.Or(err, errNoBinlog)
	}
	ends := make([]pipeline.Position, len(files))
	for i, file := range files {
		if ends[i], err = positionOf(file[0], file[1]); err != nil {
			return nil, err
		}
	}
	return ends, nil
}

// findStart returns the position that a startAt names.
func (s *source) findStart(ctx context.Context, at string, end pipeline.Position) (pipeline.Position, error) {
	ends, err := s.fileEnds(ctx)
	if err != nil {
		return 0, err
	}
	oldest := startOfFile(ends[0])
	if moment, err := time.Parse(time.RFC3339, at); err == nil {
		return s.findTime(ctx, moment, oldest, end)
	}
	file, offset, _ := strings.Cut(at, ":")
	position, err := positionOf(file, cmp.Or(offset, strconv.Itoa(firstOffset)))
	switch {
	case err != nil || s.fileOf(position) != file:
		return 0, fault.Invalid.New("startAt must be now, a time such as 2027-01-04T09:00:00+08:00, or a position such as %s", s.Format(end))
	case position < oldest || position > end:
		return 0, fault.Invalid.New("startAt is outside the binlog that it still has, from %s to %s", s.Format(oldest), s.Format(end))
	}
	between, err := s.betweenTransactions(ctx, position, end)
	if err == nil && !between {
		err = fault.Invalid.New("startAt is not where a transaction begins: SHOW BINLOG EVENTS lists those, as Gtid")
	}
	return position, err
}

// betweenTransactions reports false for a position inside a transaction, or inside an event.
func (s *source) betweenTransactions(ctx context.Context, position, end pipeline.Position) (bool, error) {
	c, inside := cursor{position}, false
	err := s.stream(ctx, position, nil, func(e *replication.BinlogEvent) (bool, error) {
		switch e.Event.(type) {
		case *replication.QueryEvent, *replication.TableMapEvent, *replication.RowsEvent, *replication.XIDEvent:
			inside = true
		}
		err := c.advance(e)
		return inside || beginsTransaction(e) || c.read >= end, err
	})
	// From inside an event, the server fails to read its binlog or sends bytes that cannot be decoded.
	if inside || fault.KindOf(err) == fault.Conflict || err != nil && fault.Transient(err) && ctx.Err() == nil {
		return false, nil
	}
	return err == nil, err
}

// findTime returns where the first transaction from then on begins.
func (s *source) findTime(ctx context.Context, moment time.Time, oldest, end pipeline.Position) (pipeline.Position, error) {
	if moment.After(time.Now()) {
		return 0, fault.Invalid.New("startAt has not come yet")
	}
	c := cursor{read: oldest}
	err := s.streamPastCrashes(ctx, oldest, nil, func(e *replication.BinlogEvent) (bool, error) {
		written := time.Unix(int64(e.Header.Timestamp), 0)
		if e.Header.EventType == replication.FORMAT_DESCRIPTION_EVENT && c.read == oldest && written.After(moment) {
			return true, fault.Invalid.New("startAt is before its oldest binlog, which begins at %s", written.UTC().Format(time.RFC3339))
		}
		if beginsTransaction(e) && !written.Before(moment.Truncate(time.Second)) {
			return true, nil
		}
		err := c.advance(e)
		return c.read >= end, err
	})
	return c.read, err
}
