package audience

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/worker"
)

// rowSource reads rows of a dataset when it is called, and passes them to each.
type rowSource func(ctx context.Context, each func(dataset.Row) error) error

func scan(reader dataset.Reader, query dataset.Query) rowSource {
	return func(ctx context.Context, each func(dataset.Row) error) error { return reader.Scan(ctx, query, each) }
}

func isKeyless(row dataset.Row) bool {
	return row.Key == nil || len(row.Key) > dataset.MaxKeyBytes || bytes.IndexByte(row.Key, 0) >= 0 || !utf8.Valid(row.Key)
}

// copyRows streams rows into a table. It skips and counts the rows that have no usable key.
func copyRows(ctx context.Context, tx worker.Tx, table string, read rowSource, withRecords bool) (rows, keyless int64, err error) {
	err = copyInto(ctx, tx, table, func(to *copyWriter) error {
		return read(ctx, func(row dataset.Row) error {
			if isKeyless(row) {
				keyless++
				return nil
			}
			if rows++; withRecords {
				return to.write(row.Key, row.Record)
			}
			return to.write(row.Key)
		})
	})
	return rows, keyless, err
}

// copyInto streams what fill writes into a table.
func copyInto(ctx context.Context, tx worker.Tx, table string, fill func(*copyWriter) error) error {
	from, to := io.Pipe()
	var (
		both    errgroup.Group
		readErr error
	)
	both.Go(func() error {
		stream := bufio.NewWriterSize(to, 64<<10)
		_, _ = stream.WriteString(connect.CopyHeader) // Flush reports it
		if readErr = fill(&copyWriter{stream}); readErr == nil {
			_, _ = stream.WriteString(connect.CopyTrailer) // this too
			readErr = stream.Flush()
		}
		return to.CloseWithError(readErr)
	})
	err := tx.Pgx(func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, from, `copy `+table+` from stdin (format binary)`)
		return err
	})
	_ = from.CloseWithError(err) // neither this nor the wait can fail
	_ = both.Wait()
	if readErr != nil {
		return readErr // which is the copy's own error where that came first
	}
	return err
}

// copyWriter writes rows in the binary format of COPY.
type copyWriter struct{ stream *bufio.Writer }

func (t *copyWriter) write(values ...[]byte) error {
	tuple := binary.BigEndian.AppendUint16(t.stream.AvailableBuffer(), uint16(len(values))) //nolint:gosec // one or two
	for _, value := range values {
		tuple = append(binary.BigEndian.AppendUint32(tuple, uint32(len(value))), value...) //nolint:gosec // PostgreSQL sends at most 1 GiB
	}
	_, err := t.stream.Write(tuple)
	return err
}
