package scheduler_test

import (
	"context"
	"testing"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed/marktest"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

func TestMain(m *testing.M) { programtest.Main(m, markers, marktest.Handlers) }

// leaveMark leaves its argument as a mark, unless that is empty. It fails at once while the table broken names it.
const leaveMark = worker.Type[string]("leave")

type markerSpec struct{ resource.Runnable }

// markers is a feature with the kind Marker, whose run leaves its name as a mark. Unlike a Task, it can have a dry run.
func markers(program.Core) program.Feature {
	kind := resource.Kind[markerSpec]{
		Name: "Marker", Writer: access.Admin, Takes: resource.DryRun, Check: func(*markerSpec, *resource.Checker) {},
		Start: func(_ context.Context, _ *engine.Tx, r *models.Resource, _ *markerSpec, options resource.RunOptions) (engine.RunRequest, error) {
			mark := r.Name
			if options.DryRun {
				mark = ""
			}
			return engine.RunRequest{Tasks: []worker.Request{leaveMark.Request(mark)}}, nil
		},
	}
	leave := leaveMark.Handler(func(ctx context.Context, task worker.Task, mark string) error {
		return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
			_, err := tx.ExecContext(ctx, `insert into mark (what) select ?0 where ?0 <> ''; select 1 / (1 - count(*)) from broken where what = ?0`, mark)
			return worker.Permanent(err)
		})
	})
	return program.Feature{Kinds: []resource.AnyKind{kind}, UserHandlers: []worker.Handler{leave}}
}

func marker(name, spec string) string { return marktest.Document("Marker", name, spec) }

// dateMarker is a Task whose run leaves its date as a mark.
func dateMarker(name, spec string) string {
	return marktest.Document("Task", name, `type: leave, args: "${run:date}", `+spec)
}
