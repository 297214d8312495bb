// Package cli is the frame of the command line, with the commands of the core. A feature adds its own through [App.Add].
// Every command is a thin caller of an operation, and acts as an admin.
//
// Results go to standard output, as one JSON value with --json. Logs, progress and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/worker/engine"
)

// Config is what the frame needs. None of it is connected until a command calls Connect.
type Config struct {
	*Terminal
	Settings settings.Settings
	// SettingsErr says what is wrong with the settings. Commands that need none run despite it.
	SettingsErr error
	Log         *slog.Logger
	// Connect opens DB and Redis. abort ends the command if Sluice's own servers cannot go on.
	Connect   func(ctx context.Context, abort func(cause error)) (disconnect func() error, err error)
	DB        *bun.DB
	Redis     connect.Redis
	Engine    *engine.Engine
	Runs      *runs.Service
	Resources *resource.Store
}

// App is one run of the command line.
type App struct {
	Config
	Actor access.Actor
	// JSON and Detach are the flags --json and --detach.
	JSON, Detach bool
	// Shown says that a result has been printed, so that --json must not print an error as a second value.
	Shown bool

	groups      map[Group][]*cobra.Command
	subcommands map[string][]*cobra.Command // by the name of the command that they go under
	completions []Completion
	colours     Colours

	awaiter     *engine.Awaiter              // once the command has waited for a run
	location    *time.Location               // of the times that it shows and reads, once it is connected
	timeParsers []func(*time.Location) error // parse the flags that hold times, once the zone is known
	started     bool                         // the command line was understood, so an error is no longer one of usage
}

// New returns a command line that has the commands for resources, runs and tasks.
func New(config Config) *App {
	a := &App{
		Config: config, Actor: access.Actor{Name: access.Login(), Role: access.Admin},
		groups: map[Group][]*cobra.Command{}, subcommands: map[string][]*cobra.Command{}, colours: maps.Clone(coreColours),
	}
	a.Add(ImportGroup, a.psql())
	a.Add(ConfigureGroup, a.apply(), a.get(), a.delete(), a.history(), a.restore(), a.run(), a.schema())
	a.Add(WatchGroup, a.runs(), a.task(), a.queue())
	a.Add(AboutGroup, a.version(), a.completion())
	return a
}

// Run runs the command that args name, and returns its exit status.
func (a *App) Run(ctx context.Context, args []string) int {
	root := a.Root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	command, err := root.ExecuteContextC(ctx)
	return a.exit(ctx, command, args, err)
}

// Standalone returns the RunE of a command that needs no setting, and so works even if a setting is wrong.
func (a *App) Standalone(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		return body(command.Context(), args)
	}
}

// local returns the RunE of a command that needs valid settings, and opens its own connections if it needs any.
func (a *App) local(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return a.Standalone(func(ctx context.Context, args []string) (err error) {
		if a.SettingsErr != nil {
			return a.SettingsErr
		}
		abortable, abort := context.WithCancelCause(ctx)
		defer abort(nil)
		a.Settings.Abort = abort
		err = body(abortable, args)
		if cause := context.Cause(abortable); cause != nil && !errors.Is(cause, context.Cause(ctx)) {
			return cause // the body saw only a cancelled context
		}
		return err
	})
}

// Connected returns the RunE of a command that calls services. It connects before body, and disconnects afterwards.
func (a *App) Connected(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return a.local(func(ctx context.Context, args []string) (err error) {
		disconnect, err := a.Connect(ctx, a.Settings.Abort)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, disconnect()) }()
		if a.location, err = installation.Location(ctx, a.DB, a.Settings.Timezone); err != nil {
			return err
		}
		for _, read := range a.timeParsers {
			if err := read(a.location); err != nil {
				return fault.Usage.New("%w", err)
			}
		}
		return body(ctx, args)
	})
}

// ExitError ends a command with an exit status and no message, because its result has explained the outcome.
type ExitError int

// The exit statuses. ErrNeedsLook is for work that is done but partial or held.
const (
	ErrFailed    ExitError = 1
	errUsage     ExitError = 2
	ErrNeedsLook ExitError = 3
)

// Error implements error.
func (s ExitError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// stdoutClosed reports whether the reader of standard output has closed it, as head does. A broken connection to a server is EPIPE
// too, but that is a failure.
func stdoutClosed(err error) bool {
	write, ok := errors.AsType[*fs.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE)
}

// exit reports an error, and is the one place that turns it into an exit status.
func (a *App) exit(ctx context.Context, command *cobra.Command, args []string, err error) int {
	if status, ok := errors.AsType[ExitError](err); ok && err.Error() == status.Error() {
		return int(status)
	}
	if err == nil || stdoutClosed(err) {
		return 0
	}
	message, status := a.Settings.Secrets.Redactor()(err.Error()), ErrFailed
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	a.Note("sluice: %s", message)
	if !a.started {
		a.Note("See `%s --help`.", command.CommandPath())
		a.JSON = a.JSON || slices.Contains(args, "--json") // parsing stopped at the mistake
	}
	if !a.started || fault.KindOf(err) == fault.Usage {
		status = errUsage
	}
	if a.JSON && !a.Shown {
		_ = a.Show(map[string]string{"error": message}, nil) // it is on standard error already
	}
	return int(status)
}
