// Package scripts runs users' SQL as tasks. The package script does the work, and this folder shows its logs in the console.
package scripts

import (
	"context"
	"embed"
	"html/template"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/scripts/script"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

//go:embed templates phrases.json starters.yaml
var files embed.FS

// New returns the feature.
func New(core program.Core) program.Feature {
	scripts := &script.Service{DB: core.DB, Connections: core.Connections, Parameters: core.Parameters, Lease: core.Settings.Lease}
	// A script on Sluice's own database keeps its slot, which bounds the sessions there.
	run := func(ctx context.Context, task worker.Task, args script.Args) error {
		if args.Connection == "" {
			return scripts.Run(ctx, task, args)
		}
		return engine.WaitOn(ctx, "connection/"+args.Connection, func() error { return scripts.Run(ctx, task, args) })
	}
	return program.Feature{
		Kinds:    []resource.AnyKind{script.Kind()},
		Handlers: []worker.Handler{handlers.Handle(script.Task, run)},
		Pages: console.Section{Files: files, Functions: template.FuncMap{
			"isScript":  func(task models.Task) bool { return task.Type == handlers.ScriptRun },
			"scriptLog": func(v *console.Visit, runID string) (*runs.LogEntry, error) { return lastAttempt(v, core.Runs, runID) },
		}},
	}
}

// lastAttempt returns the newest attempt of a run, or nil.
func lastAttempt(v *console.Visit, service *runs.Service, runID string) (*runs.LogEntry, error) {
	entries, err := service.Logs(v.Context, v.Actor, runID, paging.Request{})
	if len(entries) == 0 {
		return nil, err
	}
	return &entries[len(entries)-1], err
}
