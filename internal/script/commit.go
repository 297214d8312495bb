package script

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/worker"
)

// transaction is one on the script's server.
type transaction struct {
	ID string `json:"id"`
	// Server is when that started. One that has crashed may give out again an id that never reached its disk.
	Server string `json:"server"`
}

const serverStart = `extract(epoch from pg_catalog.pg_postmaster_start_time())`

func (a *attempt) commit(ctx context.Context) error {
	// What would fail the commit fails here, before the checkpoint: each new one gives the task its retries back.
	if err := a.session.Exec(ctx, `set constraints all immediate`).Close(); err != nil {
		return connection.Blame(fmt.Errorf("%w; nothing was committed", err))
	}
	found := a.session.ExecParams(ctx, `select pg_catalog.txid_current_if_assigned(), `+serverStart, nil, nil, nil, nil).Read()
	if found.Err != nil {
		return found.Err
	}
	if id := found.Rows[0][0]; id != nil { // or else it has written nothing
		a.Committing = &transaction{string(id), string(found.Rows[0][1])}
		if err := a.task.Checkpoint(ctx, a.progress, nil); err != nil {
			return err
		}
	}
	// All the work is done, so neither a shutdown nor the window's end should undo it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.Lease)
	defer cancel()
	if err := a.session.Exec(ctx, `commit`).Close(); err != nil {
		return connection.Blame(fmt.Errorf("commit: %w", err))
	}
	a.task.Log().InfoContext(ctx, "committed")
	return a.finish(ctx)
}

func (a *attempt) committedBefore(ctx context.Context) (bool, error) {
	if a.Committing == nil {
		return false, nil
	}
	found := a.session.ExecParams(ctx, `select pg_catalog.txid_status($1), `+serverStart, [][]byte{[]byte(a.Committing.ID)}, nil, nil, nil).Read()
	if failure, ok := errors.AsType[*pgconn.PgError](found.Err); ok && failure.Code == pgerrcode.InvalidParameterValue {
		return false, nil // the id is in the server's future: a crash has lost it
	} else if found.Err != nil {
		return false, found.Err
	}
	// On Sluice's own server the checkpoint's commit has put the id on the disk.
	trusted := a.Connection == "" || string(found.Rows[0][1]) == a.Committing.Server
	switch status := string(found.Rows[0][0]); {
	case status == "aborted":
		return false, nil
	case status == "in progress":
		a.task.Log().InfoContext(ctx, "waits for the transaction of an earlier attempt to end")
		return false, worker.Snooze(time.Second)
	case status == "committed" && trusted:
		return true, nil
	default:
		return false, fault.Conflict.New("an earlier attempt was cut off at its commit, and the server has since restarted or " +
			"forgotten it: look whether the script took effect and, if not, run it again")
	}
}
