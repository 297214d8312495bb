// Package export writes rows out: each feature offers its subjects as a Source, and the user chooses a Sink.
//
// Rows stream from one snapshot, and what is written reads back as the same values.
package export

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/models"
)

// Service exports the subjects that features offer.
type Service struct {
	DB      *bun.DB
	Sources []Source
}

// Source is what one feature exports: tables by their names, or the resources of a kind.
type Source struct {
	// Kind, in lower case, is set if the subjects are named KIND/NAME. Otherwise Tables lists the subjects of a full export.
	Kind   string
	Tables []string
	// Write writes the table or the resource of that name. For a table that it does not have, it returns ErrUnknown.
	Write func(ctx context.Context, snapshot *Snapshot, name string) error
}

// ErrUnknown says that a subject is not one of a Source's.
var ErrUnknown = errors.New("unknown subject")

// Table says what is about to be written.
type Table struct {
	// Name is the file's name, without an extension.
	Name   string
	Header []string
	// Archives opens the table as the archives of a repository in dir. It is nil for a table that no archive can hold.
	Archives func(disk *Disk, dir string, now time.Time) (sheet.Writer, error)
}

// Sink opens the writer of a table. It is called only after the request has passed every check.
type Sink func(Table) (sheet.Writer, error)

// To returns a sink for one table in one format. open is given the name that the file should have.
func To(format sheet.Format, open func(name string) (io.Writer, error)) Sink {
	return func(t Table) (sheet.Writer, error) {
		if format == sheet.Archive && t.Archives == nil {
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

// Subjects lists the tables that can be exported, and the forms of the other subjects, such as audience/NAME.
func (s *Service) Subjects() (tables, forms []string) {
	for _, source := range s.Sources {
		if tables = append(tables, source.Tables...); source.Kind != "" {
			forms = append(forms, source.Kind+"/NAME")
		}
	}
	return tables, forms
}

// Export writes subjects, each a table or KIND/NAME.
func (s *Service) Export(ctx context.Context, actor access.Actor, sink Sink, subjects ...string) (all []Exported, err error) {
	err = s.InSnapshot(ctx, actor, sink, func(snap *Snapshot) error {
		for _, subject := range subjects {
			snap.Rows = 0
			if err := s.export(ctx, snap, subject); err != nil {
				return err
			}
			all = append(all, Exported{subject, snap.Rows})
		}
		return nil
	})
	return all, err
}

func (s *Service) export(ctx context.Context, snap *Snapshot, subject string) error {
	kind, name, _ := strings.Cut(subject, "/")
	for _, source := range s.Sources {
		if source.Kind == "" {
			if err := source.Write(ctx, snap, subject); !errors.Is(err, ErrUnknown) {
				return err
			}
		} else if strings.EqualFold(kind, source.Kind) {
			return source.Write(ctx, snap, name)
		}
	}
	tables, choices := s.Subjects()
	if len(tables) > 0 {
		choices = slices.Insert(choices, 0, fault.ListChoices(tables))
	}
	return fault.Usage.New("%q is not a record type: choose %s", subject, strings.Join(choices, ", or "))
}

// Snapshot is a transaction that writes to a sink.
type Snapshot struct {
	bun.Tx
	// Rows counts what has been written.
	Rows int64
	conn bun.Conn
	sink Sink
}

// InSnapshot calls fn with one read-only snapshot of the database, which writes to sink.
func (s *Service) InSnapshot(ctx context.Context, actor access.Actor, sink Sink, fn func(*Snapshot) error) error {
	if err := actor.Require(access.Viewer); err != nil {
		return err
	}
	conn, err := s.DB.Conn(connect.AsDownload(ctx))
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
		return fn(&Snapshot{Tx: tx, conn: conn, sink: sink})
	})
}

// Write opens a table, and calls fill for its rows. After a failure the writer is not closed, so the file cannot look complete.
func (s *Snapshot) Write(table Table, fill func(put func([]sheet.Cell) error) error) error {
	w, err := s.sink(table)
	if err == nil {
		err = fill(func(cells []sheet.Cell) error { s.Rows++; return w.Write(cells) })
	}
	if err != nil {
		return err
	}
	return w.Close()
}

// Each calls fn for each row of a query, as it arrives.
func (s *Snapshot) Each(ctx context.Context, query string, args []any, fn func(pgx.Rows) error) error {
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

// Download answers an HTTP request with what write exports. It returns only an error that came before the first byte. A later
// error breaks the connection, so that the client cannot mistake a part of the file for the whole.
func Download(w http.ResponseWriter, format sheet.Format, write func(Sink) error) error {
	if _, known := sheet.FormatOf("." + string(format)); !known {
		return fault.Usage.New("%q is not a format: choose csv, xlsx or zip", string(format))
	}
	begun := false
	err := write(To(format, func(name string) (io.Writer, error) {
		begun = true
		w.Header().Set("Content-Type", format.MediaType())
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		return w, nil
	}))
	if err != nil && begun {
		panic(http.ErrAbortHandler)
	}
	return err
}

// Disk writes the files of an export under temporary names, until all of them are complete.
type Disk struct{ drafts map[string]*os.File }

// Create starts the file that will be at path. It keeps the permissions of a file that it replaces. A link, a pipe or
// a device is written in place, since a rename would put a file where that was.
func (d *Disk) Create(path string) (io.Writer, error) {
	if d.drafts[path] != nil {
		return nil, fault.Usage.New("%s would be written twice: name each table once, and export an audience apart from its table", path)
	}
	name, mode := filepath.Join(filepath.Dir(path), ".sluice-"+models.NewID()), os.FileMode(0o666)
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	} else if err == nil {
		name = path
	}
	draft, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return nil, fault.Invalid.New("cannot write %s: %w", path, failed.Err)
	}
	if d.drafts == nil {
		d.drafts = map[string]*os.File{}
	}
	d.drafts[path] = draft
	return draft, err
}

// Finish renames the files to their paths. After a failure, it removes them and returns the failure.
func (d *Disk) Finish(failure error) (paths []string, err error) {
	for _, draft := range d.drafts {
		failure = cmp.Or(failure, draft.Close())
	}
	paths = slices.Sorted(maps.Keys(d.drafts))
	for _, path := range paths {
		draft := d.drafts[path].Name()
		if draft == path {
			continue
		}
		if failure == nil {
			failure = os.Rename(draft, path)
		}
		if failure != nil {
			_ = os.Remove(draft) // the failure is the error to report
		}
	}
	return paths, failure
}

// Repository returns a sink that writes each table into dir, as the archives of the day of now.
func (d *Disk) Repository(dir string, now time.Time) Sink {
	return func(t Table) (sheet.Writer, error) {
		if t.Archives == nil {
			return nil, errNoArchive(t)
		}
		return t.Archives(d, dir, now)
	}
}
