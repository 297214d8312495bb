package marktest

import (
	"context"
	"encoding/json"

	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

// Handlers is a feature with two task types. A task of the type mark leaves the JSON of its arguments as a mark. A task of
// the type spawn spawns one of those for each item of its arguments.
func Handlers(program.Core) program.Feature {
	return program.Feature{UserHandlers: []worker.Handler{markTask.Handler(markArgs), worker.Type[[]json.RawMessage]("spawn").Handler(spawnMarks)}}
}

const markTask = worker.Type[json.RawMessage]("mark")

func spawnMarks(ctx context.Context, task worker.Task, marks []json.RawMessage) error {
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		for _, mark := range marks {
			tx.Spawn(markTask.Request(mark))
		}
		return nil
	})
}

func markArgs(ctx context.Context, task worker.Task, args json.RawMessage) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		_, err := tx.ExecContext(ctx, `insert into mark (what) values (?)`, string(args))
		return err
	})
}
