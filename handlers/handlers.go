// Package handlers is the catalogue of Sluice's own task types: one short strategy a file, over the packages that do
// the work. It is not part of the promised API.
package handlers

import (
	"context"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// handle makes fn the handler of a type, which is not retried after an error that names a fault of the input.
func handle[A any](t worker.Type[A], fn func(context.Context, worker.Task, A) error) worker.Handler {
	return t.Handler(func(ctx context.Context, task worker.Task, args A) error {
		err := fn(ctx, task, args)
		if !fault.Passing(err) {
			return worker.Permanent(err)
		}
		return err
	})
}
