// Package cli is the command line: a thin caller of operations, as an admin.
//
// Results go to standard output, as one JSON value with --json. Logs, progress and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/services"
	"github.com/sluice/sluice/worker/engine"
)

// Opener connects to the servers and wires the services.
type Opener func(context.Context, settings.Settings, *slog.Logger) (*services.Services, error)

// Wiring is what the commands are given.
type Wiring struct {
	Open   Opener
	Doctor Doctor
	// Kinds are bound to no server, and serve only for their specs.
	Kinds []resource.AnyKind
}

// app is one run of the command line.
type app struct {
	*services.Services // set while a command that is connected runs
	wiring             Wiring

	settings settings.Settings
	actor    access.Actor
	log      *slog.Logger
	stderr   *terminal
	awaiter  *engine.Awaiter // once the command has waited for a run

	location *time.Location               // of the times that it shows and reads, once it is connected
	zoned    []func(*time.Location) error // finish reading the flags that hold times

	json, detach bool
	started      bool // the command line was understood, so an error is no longer one of usage
	shown        bool // a result has been printed
}

// Main runs the command in os.Args, and returns its exit status.
func Main(wiring Wiring) int {
	// A second signal is swallowed too: stopping takes a bounded time, and dying would leave our own servers running.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so would dying of `| head`

	// With a heap of a few megabytes the collector would run hundreds of times a second. This is never touched, and so
	// takes no memory itself.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(&ballast[0])

	a := &app{wiring: wiring, actor: access.Actor{Name: source.Login(), Role: access.Admin}, stderr: &terminal{}}
	command, err := a.root().ExecuteContextC(ctx)
	return a.exit(ctx, command, err)
}

// plain makes the body of a command that needs no setting, and so works where one is wrong.
func (a *app) plain(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		return body(command.Context(), args)
	}
}

// local makes the body of a command that connects to nothing by itself.
func (a *app) local(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return a.plain(func(ctx context.Context, args []string) (err error) {
		if a.settings, err = settings.Read(env.ToMap(os.Environ())); err != nil {
			return err
		}
		a.log = a.logger()
		abortable, abort := context.WithCancelCause(ctx)
		defer abort(nil)
		a.settings.Abort = abort
		err = body(abortable, args)
		if cause := context.Cause(abortable); cause != nil && !errors.Is(cause, context.Cause(ctx)) {
			return cause // the body has taken it for an interruption
		}
		return err
	})
}

// connected makes the body of a command that calls the services.
func (a *app) connected(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return a.local(func(ctx context.Context, args []string) (err error) {
		if a.Services, err = a.wiring.Open(ctx, a.settings, a.log); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, a.Close()) }()
		if a.location, err = installation.Location(ctx, a.Installation.DB, a.settings.Timezone); err != nil {
			return err
		}
		for _, read := range a.zoned {
			if err := read(a.location); err != nil {
				return fault.Usage.New("%w", err)
			}
		}
		return body(ctx, args)
	})
}
