package webtest

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

// Markup would run, were it not shown as text.
const Markup = `<img src=x onerror="console.error('it ran')">`

// Handlers is a feature with two task types. A task of the type say fails if its arguments are "fail". A task of the type
// fragile fails with [Markup] until there is a table named mended.
func Handlers(program.Core) program.Feature {
	say := worker.Type[any]("say").Handler(func(_ context.Context, _ worker.Task, args any) error {
		if args == "fail" {
			return errors.New("it was told to fail")
		}
		return nil
	})
	fragile := worker.Type[any]("fragile").Handler(func(ctx context.Context, task worker.Task, _ any) error {
		return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
			if _, err := tx.ExecContext(ctx, `select from mended`); err != nil {
				return errors.New(Markup)
			}
			return nil
		})
	})
	return program.Feature{UserHandlers: []worker.Handler{say, fragile}}
}
