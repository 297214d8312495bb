package script

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// postgresGuard checkpoints the transaction's id just before the commit. A later attempt asks the server whether that id committed.
type postgresGuard struct{ *attempt }

const serverStart = `extract(epoch from pg_catalog.pg_postmaster_start_time())`

func (postgresGuard) admit(context.Context, []statement.Statement) error         { return nil }
func (postgresGuard) beforeStatement(context.Context, statement.Statement) error { return nil }
func (postgresGuard) rollBack(context.Context) error                             { return nil } // the session's end does it
func (postgresGuard) commitError(err error) error                                { return connection.Blame(err) }

func (g postgresGuard) beforeCommit(ctx context.Context) error {
	found, err := connection.Ask(ctx, g.session, `select pg_catalog.txid_current_if_assigned(), `+serverStart)
	if err != nil || found[0][0] == "" { // it has written nothing
		return err
	}
	// Deferred constraints are checked before the checkpoint. Each new checkpoint resets the task's retries, so a commit that always failed
	// would be retried for ever.
	if _, err := connection.Ask(ctx, g.session, `set constraints all immediate`); err != nil {
		return connection.Blame(fmt.Errorf("%w; nothing was committed", err))
	}
	g.Committing = &pendingCommit{ID: found[0][0], Server: found[0][1]}
	return g.task.Checkpoint(ctx, g.progress, nil)
}

func (g postgresGuard) committedBefore(ctx context.Context) (bool, error) {
	if g.Committing == nil {
		return false, nil
	}
	if g.Committing.ID == "" { // the Connection was to MySQL then
		return false, errCommitUnknown
	}
	// This uses another session. In the script's own, an error would abort the transaction, and a query would fix its isolation level.
	session, err := g.database.Borrow(ctx, time.UTC)
	if err != nil {
		return false, err
	}
	defer session.End(ctx)
	found, err := connection.Ask(ctx, session, `select pg_catalog.txid_status($1), `+serverStart, connection.Arg{Value: placeholder.Value{Text: g.Committing.ID}})
	if failure, ok := errors.AsType[*connection.StatementError](err); ok && failure.Code == pgerrcode.InvalidParameterValue {
		return false, nil // the id is in the server's future: a crash has lost it
	} else if err != nil {
		return false, err
	}
	// On Sluice's own server the checkpoint's commit has put the id on the disk.
	trusted := g.Connection == "" || found[0][1] == g.Committing.Server
	switch status := found[0][0]; {
	case status == "aborted":
		return false, nil
	case status == "in progress":
		g.task.Log().InfoContext(ctx, "waits for the transaction of an earlier attempt to end")
		return false, worker.Snooze(time.Second)
	case status == "committed" && trusted:
		return true, nil
	default:
		return false, errCommitUnknown
	}
}

var errCommitUnknown = fault.Conflict.New("an earlier attempt was cut off at its commit, and the server has since restarted or " +
	"forgotten it: look whether the script took effect and, if not, run it again")
