// Package sluice is Sluice as a library: [Main] is the whole command line with your handlers and actions added, and a [Client]
// enqueues tasks from your own programs. Handlers are written against the package worker, and actions against actions.
//
// These three packages are the promised API: a program written against a release keeps working in later ones.
package sluice

import (
	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/endpoints"
	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/graphs"
	"github.com/sluice/sluice/internal/feature/pipelines"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

// Options are what a binary of your own adds to Sluice. Name the fields that you set: there may be more later.
type Options struct {
	// Handlers do your own task types.
	Handlers []worker.Handler
	// Actions are what audiences' steps may do, beside tag, untag, http and sql.
	Actions []actions.Action
}

// Main runs the command in os.Args, and exits.
func Main(options Options) { program.Main(features(options)...) }

// features lists what a binary has beside the core.
func features(options Options) []program.Constructor {
	return []program.Constructor{
		tables.New,
		audiences.New,
		scripts.New,
		flows.New,
		graphs.New,
		pipelines.New,
		endpoints.New,
		program.Users(options.Handlers, options.Actions),
	}
}
