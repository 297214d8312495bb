package handlers

import (
	"context"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// Handle makes fn the handler of a built-in type. An error that names a fault of the input fails the task without a retry.
func Handle[A any](t worker.Type[A], fn func(context.Context, worker.Task, A) error) worker.Handler {
	return t.Handler(func(ctx context.Context, task worker.Task, args A) error {
		err := fn(ctx, task, args)
		if !fault.Transient(err) {
			return worker.Permanent(err)
		}
		return err
	})
}
