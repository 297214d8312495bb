// Package export writes rows out: a main table, an audience's members, or the rows that were rejected.
//
// Rows stream from one snapshot, and what is written reads back as the same values.
package export

import (
	"context"
	"database/sql"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/migrations"
)

// Service has the operations of this package.
type Service struct {
	DB       *bun.DB
	Datasets *dataset.Service
	Timezone zone.Name
}

// Table says what is about to be written.
type Table struct {
	// Name suits a file: a record type's, where Type is set.
	Name   string
	Type   *record.Type
	Header []string
}

// Sink opens the writer of a table. It is called once nothing is left to refuse.
type Sink func(Table) (sheet.Writer, error)

// To is a sink for one table in one format. open is given the name that its file should have.
func To(format sheet.Format, open func(name string) (io.Writer, error)) Sink {
	return func(t Table) (sheet.Writer, error) {
		if format == sheet.Archive && t.Type == nil {
			return nil, errNoArchive(t)
		}
		to, err := open(t.Name + "." + string(format))
		if err != nil {
			return nil, err
		}
		return sheet.NewWriter(to, format, t.Name, t.Header)
	}
}

func errNoArchive(t Table) error {
	return fault.Usage.New("an archive holds jobs, companies or their tags: export %s to .csv or .xlsx", t.Name)
}

// Exported is how much of a subject was written.
type Exported struct {
	Subject string `json:"subject"`
	Rows    int64  `json:"rows"`
}

// Export writes subjects, each a record type or audience/NAME.
func (s *Service) Export(ctx context.Context, actor access.Actor, sink Sink, subjects ...string) (all []Exported, err error) {
	err = s.snapshot(ctx, actor, func(snap *snapshot) error {
		for _, subject := range subjects {
			snap.sink, snap.rows = sink, 0
			if err := s.export(ctx, snap, subject); err != nil {
				return err
			}
			all = append(all, Exported{subject, snap.rows})
		}
		return nil
	})
	return all, err
}

func (s *Service) export(ctx context.Context, snap *snapshot, subject string) error {
	if kind, name, _ := strings.Cut(subject, "/"); strings.EqualFold(kind, "audience") {
		return s.members(ctx, snap, name)
	}
	t, err := record.Named(subject)
	if named := builtin.TypeOf(subject); named != nil {
		t, err = named, nil
	}
	if err != nil {
		return fault.Usage.New("%w, or audience/NAME", err)
	}
	return snap.records(ctx, t, "true")
}

// snapshot is a transaction that writes to a sink.
type snapshot struct {
	bun.Tx
	conn bun.Conn
	sink Sink
	rows int64
}

func (s *Service) snapshot(ctx context.Context, actor access.Actor, fn func(*snapshot) error) error {
	if err := actor.Require(access.Viewer); err != nil {
		return err
	}
	conn, err := s.DB.Conn(connect.Lengthy(ctx))
	if err != nil {
		return err
	}
	defer conn.Close()
	// Under a context that can end, database/sql would roll back from another goroutine, in the middle of a result.
	return conn.RunInTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(_ context.Context, tx bun.Tx) error {
		// A reader may be slow, and this transaction holds up nobody.
		if _, err := tx.ExecContext(ctx, `set local idle_in_transaction_session_timeout = '1h'`); err != nil {
			return err
		}
		return fn(&snapshot{Tx: tx, conn: conn})
	})
}

// write opens a table, and has fill put its rows. A table that failed is left without its end, so it cannot pass for whole.
func (s *snapshot) write(table Table, fill func(put func([]sheet.Cell) error) error) error {
	w, err := s.sink(table)
	if err == nil {
		err = fill(func(cells []sheet.Cell) error { s.rows++; return w.Write(cells) })
	}
	if err != nil {
		return err
	}
	return w.Close()
}

// each calls fn for each row of a query, as it arrives.
func (s *snapshot) each(ctx context.Context, query string, args []any, fn func(pgx.Rows) error) error {
	return connect.Pgx(s.conn, func(conn *pgx.Conn) error {
		ctx, cancel := context.WithCancel(ctx)
		rows, _ := conn.Query(ctx, query, args...) // Err reports it
		defer rows.Close()
		defer cancel() // first, or Close would read the rest
		for rows.Next() {
			if err := fn(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

func (s *snapshot) records(ctx context.Context, t *record.Type, where string, args ...any) error {
	if err := migrations.JobTables.Require(ctx, s.Tx); err != nil {
		return err
	}
	return s.write(Table{t.Name, t, t.Headers()}, func(put func([]sheet.Cell) error) error {
		return s.each(ctx, t.AsFile(where), args, func(row pgx.Rows) error {
			values, err := row.Values()
			if err != nil {
				return err
			}
			return put(record.Cells(values))
		})
	})
}
