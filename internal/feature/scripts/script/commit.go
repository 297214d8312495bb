package script

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/statement"
)

// guard keeps a script from taking effect twice, by the means that its server has.
type guard interface {
	// committedBefore reports whether an earlier attempt has done it all, and fails where that cannot be known.
	committedBefore(ctx context.Context) (bool, error)
	// admit refuses statements that must not start, and sets Commits where only the server can tell.
	admit(ctx context.Context, statements []statement.Statement) error
	// before comes ahead of each statement, and prepare ahead of the commit.
	before(ctx context.Context, s statement.Statement) error
	prepare(ctx context.Context) error
	// undo rolls back. It returns an error, which no retry may follow, if any of the script stays or may stay.
	undo(ctx context.Context) error
	// cutOff is the error of a commit that failed or got no answer.
	cutOff(err error) error
}

func (a *attempt) guardFor(dialect statement.Dialect) guard {
	if dialect == statement.MySQL {
		return mysqlGuard{a}
	}
	return postgresGuard{a}
}

// transaction is one on the script's server.
type transaction struct {
	ID string `json:"id,omitempty"`
	// Server is when that started. One that has crashed may give out again an id that never reached its disk.
	Server string `json:"server,omitempty"`
	// Line, on MySQL, is that of the first statement that may commit, if one comes before the end.
	Line int `json:"line,omitempty"`
}

func (a *attempt) commit(ctx context.Context) error {
	// All the work is done, so neither a shutdown nor the window's end should undo it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.Lease)
	defer cancel()
	if _, err := connection.Ask(ctx, a.session, `commit`); err != nil {
		return a.guard.cutOff(fmt.Errorf("commit: %w", err))
	}
	a.task.Log().InfoContext(ctx, "committed")
	return a.finish(ctx)
}
