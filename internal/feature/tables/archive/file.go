package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
)

// binaryValues has pgx ask for a statement's types first, so that bytes travel as they are and not in hex.
const binaryValues = pgx.QueryExecModeDescribeExec

// chunkBytes is the most bytes of a file or a page in one message to or from PostgreSQL.
const chunkBytes = 4 << 20

// Store keeps bytes in the table file, once for each content, and returns their id.
func (s *Service) Store(ctx context.Context, name string, content spool.File) (id string, err error) {
	err = s.withPgx(ctx, func(conn *pgx.Conn) error {
		store := func(pgx.Tx) error {
			id, err = storeFile(ctx, conn, name, content)
			return err
		}
		if content.Size() <= chunkBytes {
			return store(nil)
		}
		return pgx.BeginFunc(ctx, conn, store)
	})
	return id, err
}

func contentID(content spool.File) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, spool.Reader(content))
	return hex.EncodeToString(hash.Sum(nil)), err
}

func hasContentID(content spool.File, id string) bool {
	own, err := contentID(content)
	return err == nil && own == id
}

// storeFile stores bytes once. Storing them again renews their time, so the budget spares them. Over chunkBytes, it needs a
// transaction.
func storeFile(ctx context.Context, conn *pgx.Conn, name string, content spool.File) (id string, err error) {
	if id, err = contentID(content); err != nil {
		return "", err
	}
	value, args := `$4::bytea`, []any{connect.Prepared, id, connect.Text(path.Base(name)), content.Size()}
	if content.Size() > chunkBytes {
		value, args[0], err = `(select content from incoming_file)`, pgx.QueryExecModeExec, copyFile(ctx, conn, content)
	} else {
		whole := make([]byte, content.Size())
		_, err = io.ReadFull(spool.Reader(content), whole)
		args = append(args, whole)
	}
	if err == nil {
		_, err = conn.Exec(ctx, `
			insert into sluice.file (id, sha, name, size, content) values ($1::text, $1::text, left($2, 255), $3, `+value+`)
			on conflict (id) do update set content = coalesce(file.content, excluded.content), is_delete = false, update_datetime = now()`, args...)
	}
	if err != nil {
		return "", fmt.Errorf("store %s: %w", name, err)
	}
	return id, nil
}

// copyFile puts a file in the table incoming_file, since COPY has no ON CONFLICT.
func copyFile(ctx context.Context, conn *pgx.Conn, content spool.File) error {
	_, err := conn.Exec(ctx, `
		create temporary table incoming_file (content bytea) on commit drop;
		alter table incoming_file alter content set storage external`)
	if err != nil {
		return err
	}
	return copyRow(ctx, conn, `incoming_file`, spool.Reader(content))
}

// copyRow streams one row into a table. A statement's arguments would be in memory twice more.
func copyRow(ctx context.Context, conn *pgx.Conn, table string, fields ...sizedReader) error {
	stream := []io.Reader{strings.NewReader(connect.CopyHeader), bytes.NewReader([]byte{0, byte(len(fields))})} //nolint:gosec // a few
	for _, field := range fields {
		stream = append(stream, int4(int(field.Size())), field)
	}
	_, err := conn.PgConn().CopyFrom(ctx, io.MultiReader(append(stream, strings.NewReader(connect.CopyTrailer))...), `copy `+table+` from stdin (format binary)`)
	return err
}

func int4(n int) *bytes.Reader {
	return bytes.NewReader(binary.BigEndian.AppendUint32(nil, uint32(n))) //nolint:gosec // sizes and rows are limited far below it
}

func loadFile(ctx context.Context, conn *pgx.Conn, id string) (*spool.Buffer, error) {
	content := &spool.Buffer{}
	for {
		var (
			size  int64
			chunk []byte
		)
		err := conn.QueryRow(ctx, `select size, substring(content from $2 for $3) from sluice.file where id = $1 and not is_delete`,
			binaryValues, id, content.Size()+1, chunkBytes).Scan(&size, &chunk)
		if errors.Is(err, pgx.ErrNoRows) {
			err = errDropped(id)
		}
		if err == nil {
			if content.Size() == 0 {
				content = spool.For(size)
			}
			_, err = content.Write(chunk)
		}
		if err != nil {
			return nil, errors.Join(err, content.Close())
		}
		if len(chunk) < chunkBytes {
			return content, nil
		}
	}
}

func errDropped(id string) error {
	return fault.NotFound.New("the bytes of the file %s were dropped, by a retraction or to keep within SLUICE_FILE_BUDGET: sync it with --force, or import it again", id)
}

func (s *Service) withPgx(ctx context.Context, fn func(*pgx.Conn) error) error {
	conn, err := s.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return connect.Pgx(conn, fn)
}
