package script

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// The log shows this many rows of a statement's result, and this many bytes of each cell.
const maxRowsLogged, maxCellBytesLogged = 10, 200

// Service runs scripts.
type Service struct {
	DB          *bun.DB
	Connections *connection.Service
	Parameters  *parameter.Service
	// Lease is the engine's lease. If a worker is silent for that long, the server ends its script's transaction too.
	Lease time.Duration
}

// progress is the task's checkpoint.
type progress struct {
	parameter.Checkpoint
	Statements int64 `json:"statements,omitempty"`
	Rows       int64 `json:"rows,omitempty"`
	// Committing is set just before the first thing that may commit.
	Committing *pendingCommit `json:"committing,omitempty"`
}

// attempt is one attempt at running a script.
type attempt struct {
	*Service
	Args
	progress
	task     worker.Task
	database connection.Database
	session  connection.Session
	guard    commitGuard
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
	if a.database, err = s.Connections.DatabaseForRun(ctx, s.DB, args.Connection, a.SQL); err != nil {
		return err
	}
	if own, ok := a.database.(*connection.OwnDatabase); ok {
		if err := own.OpenWorkspace(ctx); err != nil {
			return err
		}
	}
	statements, err := a.database.Dialect().Script(a.SQL)
	if err != nil {
		return fault.Invalid.New("%w", err)
	}
	a.guard = a.guardFor(a.database.Dialect())
	committed, err := a.guard.committedBefore(ctx)
	switch {
	case err != nil:
		return err
	case committed:
		task.Log().InfoContext(ctx, "an earlier attempt has committed it, so it is not run again")
		return a.finish(ctx)
	}
	if err := a.guard.admit(ctx, statements); err != nil {
		return err
	}
	return a.transact(ctx, statements)
}

func (a *attempt) transact(ctx context.Context, statements []statement.Statement) error {
	run := a.logRepeats(ctx, "the script", func() error { return a.runToCommit(ctx, statements) })
	if err := connection.Granting(ctx, a.database, run); err != nil {
		return err
	}
	defer a.session.End(ctx)
	if !a.DryRun {
		return a.commit(ctx)
	}
	if err := a.guard.rollBack(ctx); err != nil {
		return err
	}
	a.task.Log().InfoContext(ctx, "rolled back, since this is a dry run")
	return a.finish(ctx)
}

// logRepeats wraps work, so that each call after the first logs that it follows a grant.
func (a *attempt) logRepeats(ctx context.Context, what string, work func() error) func() error {
	again := false
	return func() error {
		if again {
			a.task.Log().InfoContext(ctx, what+" was rolled back for lack of a right, and starts again after the grant")
		}
		again = true
		return work()
	}
}

// runToCommit begins the transaction and does all that comes before its commit. It leaves the session open only if it succeeds.
func (a *attempt) runToCommit(ctx context.Context, statements []statement.Statement) error {
	zone, err := a.Params.Zone.Load()
	if err != nil {
		return fault.Invalid.New("%w", err)
	}
	a.session, err = a.database.Begin(ctx, connection.Transaction{Zone: zone, Statements: statements, Idle: a.Lease, Notice: func(text string, warning bool) {
		level := slog.LevelInfo
		if warning {
			level = slog.LevelWarn
		}
		a.task.Log().Log(ctx, level, text)
	}})
	if err != nil {
		return err
	}
	ready := false
	defer func() {
		if !ready {
			a.session.End(ctx)
		}
	}()
	a.Statements, a.Rows = int64(len(statements)), 0
	for _, s := range statements {
		if err := a.execute(ctx, s); err != nil {
			return err
		}
	}
	if !a.DryRun {
		err = a.guard.beforeCommit(ctx)
	}
	ready = err == nil
	return err
}

func (a *attempt) execute(ctx context.Context, s statement.Statement) error {
	if err := a.guard.beforeStatement(ctx, s); err != nil {
		return err
	}
	began := time.Now()
	a.task.Log().DebugContext(ctx, fmt.Sprintf("line %d: %s", s.Line, s.SQL))
	var (
		shown  []string
		result connection.Result
	)
	run := a.logRepeats(ctx, fmt.Sprint("line ", s.Line), func() (err error) {
		shown = nil
		result, err = a.session.Run(ctx, s, connection.Args(s, a.Values), func(row connection.Row) error {
			if len(shown) < maxRowsLogged {
				shown = append(shown, formatRow(row))
			}
			return nil
		})
		return err
	})
	if err := connection.GrantingInTransaction(ctx, a.database, a.session, s, run); err != nil {
		return a.explain(ctx, s, err)
	}
	a.task.Log().InfoContext(ctx, fmt.Sprintf("line %d: %s", s.Line, result.Tag), "took", time.Since(began).Round(time.Millisecond))
	for _, row := range shown {
		a.task.Log().InfoContext(ctx, "  "+row)
	}
	a.Rows += result.Written
	return nil
}

func formatRow(row connection.Row) string {
	cells := make([]string, len(row.Cells))
	for i, cell := range row.Cells {
		text := strings.ToValidUTF8(strings.ReplaceAll(string(cell[:min(len(cell), maxCellBytesLogged)]), "\x00", ""), "")
		if cell == nil {
			text = "NULL"
		}
		cells[i] = row.Columns[i].Name + ": " + text
	}
	return strings.Join(cells, ", ")
}

// explain adds the script's line to an error, rolls back, and marks the error as permanent unless a retry may help.
func (a *attempt) explain(ctx context.Context, s statement.Statement, err error) error {
	failure, answered := errors.AsType[*connection.StatementError](err)
	if !answered {
		failure = &connection.StatementError{}
	}
	hint := failure.Hint
	if a.Connection == "" && failure.Cause == connection.Rights {
		hint = "A script may read Sluice's data tables, read and write your own, and create things as " + connection.Workspace + ".NAME."
	}
	err = fmt.Errorf("line %d: %w%s", s.Line+failure.Lines, err, strings.TrimRight(" "+strings.TrimSpace(failure.Detail+" "+hint), " ."))
	if stays := a.guard.rollBack(ctx); stays != nil {
		a.task.Log().WarnContext(ctx, stays.Error()) // A cancel or a timeout replaces the error, so the log has it too.
		return fault.Conflict.New("%w; %w", err, stays)
	}
	if !answered {
		return err
	}
	err = fmt.Errorf("%w; nothing was committed", err)
	if a.RetryErrors && failure.Cause != connection.Syntax {
		return err
	}
	return connection.MarkPermanent(err)
}

func (a *attempt) finish(ctx context.Context) error {
	return a.task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		tx.Count("statements", a.Statements)
		tx.Count("rows", a.Rows)
		return nil
	})
}
