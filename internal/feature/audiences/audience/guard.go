package audience

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/sluice/sluice/worker"
)

var errExited = errors.New("the action's goroutine exited")

// guard runs an action's own code, and makes whatever becomes of it the batch's error.
func (c *courier) guard(ctx context.Context, b *batch, fn func() error) {
	defer func() {
		if value := recover(); value != nil {
			b.err = fmt.Errorf("panic: %v", value)
			c.panicked.Do(func() {
				c.task.Log().ErrorContext(ctx, fmt.Sprintf("%s: %s\n\n%s", c.step.Label, b.err, debug.Stack()))
			})
		}
	}()
	b.err = errExited
	b.err = fn()
}

// commit runs a batch's Commit so that, if it fails, it fails that batch alone and leaves nothing behind.
func (c *courier) commit(ctx context.Context, tx worker.Tx, b *batch) error {
	if _, err := tx.ExecContext(ctx, `savepoint batch`); err != nil {
		return err
	}
	own := &batchTx{Tx: tx}
	if c.guard(ctx, b, func() error { return errors.Join(b.Commit(ctx, own), own.refusal) }); b.err == nil {
		_, b.err = tx.ExecContext(ctx, `release batch`) // which fails where the action has dropped a statement's error
	}
	if b.err != nil {
		_, err := tx.ExecContext(ctx, `rollback to batch; release batch`)
		return err
	}
	for _, effect := range own.effects {
		effect()
	}
	return nil
}

// batchTx holds back what a savepoint could not undo.
type batchTx struct {
	worker.Tx
	effects []func()
	refusal error
}

func (tx *batchTx) Spawn(requests ...worker.Request) {
	requests = slices.Clone(requests)
	tx.effects = append(tx.effects, func() { tx.Tx.Spawn(requests...) })
}

func (tx *batchTx) Count(name string, n int64) {
	tx.effects = append(tx.effects, func() { tx.Tx.Count(name, n) })
}

func (tx *batchTx) Fail(reason string)    { tx.refusal = worker.Permanent(errors.New(reason)) }
func (tx *batchTx) Partial(reason string) { tx.Fail(reason) }
