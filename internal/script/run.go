package script

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/parameter"
	"github.com/sluice/sluice/internal/statement"
	"github.com/sluice/sluice/worker"
)

// The log shows this much of what a statement returns.
const rowsShown, cellShown = 10, 200

// Service has the task of this package.
type Service struct {
	Connections *connection.Service
	Parameters  *parameter.Service
	// Lease is the engine's. A worker that is silent for as long loses its script's transaction too.
	Lease time.Duration
}

// progress is the task's checkpoint.
type progress struct {
	parameter.Kept
	Statements int64 `json:"statements,omitempty"`
	Rows       int64 `json:"rows,omitempty"`
	// Committing is set once only the commit is left.
	Committing *transaction `json:"committing,omitempty"`
}

// attempt is one at a script.
type attempt struct {
	*Service
	Args
	progress
	task    worker.Task
	session connection.Session
}

// Run runs a script, unless an earlier attempt turns out to have committed it.
func (s *Service) Run(ctx context.Context, task worker.Task, args Args) (err error) {
	a := &attempt{Service: s, Args: args, task: task}
	if err := task.Resume(&a.progress); err != nil {
		return err
	}
	if a.Values, err = s.Parameters.Read(ctx, task, args.Params); err != nil {
		return err
	}
	if args.Connection == "" {
		if err := s.Connections.OpenWorkspace(ctx); err != nil {
			return err
		}
	}
	a.session, err = s.Connections.Session(ctx, s.Connections.DB, args.Connection, args.Params.Zone, func(_ *pgconn.PgConn, n *pgconn.Notice) {
		level := slog.LevelInfo
		if n.SeverityUnlocalized == "WARNING" {
			level = slog.LevelWarn
		}
		task.Log().Log(ctx, level, n.Severity+": "+n.Message)
	})
	if err != nil {
		return err
	}
	defer a.session.End(ctx)
	committed, err := a.committedBefore(ctx)
	switch {
	case err != nil:
		return err
	case committed:
		task.Log().InfoContext(ctx, "an earlier attempt has committed it, so it is not run again")
		return a.finish(ctx)
	}
	if err := a.execute(ctx); err != nil {
		return err
	}
	if args.DryRun {
		task.Log().InfoContext(ctx, "rolled back, since this is a dry run")
		return a.finish(ctx)
	}
	return a.commit(ctx)
}

func (a *attempt) execute(ctx context.Context) error {
	statements, err := statement.Script(a.SQL)
	if err != nil {
		return fault.Invalid.New("%w", err)
	}
	begin := fmt.Sprintf(`begin; set local idle_in_transaction_session_timeout = %d`, a.Lease.Milliseconds())
	if err := a.session.Exec(ctx, begin).Close(); err != nil {
		return err
	}
	a.Statements, a.Rows = int64(len(statements)), 0
	for _, s := range statements {
		began := time.Now()
		a.task.Log().DebugContext(ctx, fmt.Sprintf("line %d: %s", s.Line, s.SQL))
		result := s.Exec(ctx, a.session.PgConn, a.Values)
		rows := sample(result)
		tag, err := result.Close()
		if err != nil {
			return a.explain(s, err)
		}
		a.task.Log().InfoContext(ctx, fmt.Sprintf("line %d: %s", s.Line, tag), "took", time.Since(began).Round(time.Millisecond))
		for _, row := range rows {
			a.task.Log().InfoContext(ctx, "  "+row)
		}
		if rows == nil || !tag.Select() { // CREATE TABLE AS is a SELECT that returns nothing
			a.Rows += tag.RowsAffected()
		}
	}
	return nil
}

// sample reads the first rows. Closing the result passes over the rest.
func sample(result *pgconn.ResultReader) (rows []string) {
	for len(rows) < rowsShown && result.NextRow() {
		cells := make([]string, len(result.Values()))
		for i, value := range result.Values() {
			text := strings.ToValidUTF8(string(value[:min(len(value), cellShown)]), "")
			if value == nil {
				text = "NULL"
			}
			cells[i] = result.FieldDescriptions()[i].Name + ": " + text
		}
		rows = append(rows, strings.Join(cells, ", "))
	}
	return rows
}

// explain gives an error its line in the script, and says whether another attempt is worth making.
func (a *attempt) explain(s statement.Statement, err error) error {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return fmt.Errorf("line %d: %w", s.Line, err)
	}
	text, hint := []rune(s.SQL), failure.Hint
	line := s.Line + strings.Count(string(text[:min(len(text), int(failure.Position))]), "\n")
	if a.Connection == "" && failure.Code == pgerrcode.InsufficientPrivilege {
		hint = "A script may read Sluice's data tables, read and write your own, and create things as " + connection.Workspace + ".NAME."
	}
	err = fmt.Errorf("line %d: %w%s; nothing was committed", line, err, strings.TrimRight(" "+strings.TrimSpace(failure.Detail+" "+hint), " ."))
	if a.Insist && failure.Code != pgerrcode.SyntaxError {
		return err
	}
	return connection.Blame(err)
}

func (a *attempt) finish(ctx context.Context) error {
	return a.task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		tx.Count("statements", a.Statements)
		tx.Count("rows", a.Rows)
		return nil
	})
}
