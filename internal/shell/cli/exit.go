package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/platform/fault"
)

// ExitError ends a command whose result has said all that there is to say.
type ExitError int

const (
	ErrFailed    ExitError = 1
	errUsage     ExitError = 2
	ErrNeedsLook ExitError = 3
)

func (s ExitError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// readerLeft reports whether the reader of standard output has seen enough, as head does. A broken connection to a server
// is EPIPE too, but that is a failure.
func readerLeft(err error) bool {
	write, ok := errors.AsType[*fs.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE)
}

// exit reports an error, and is the one place that turns it into an exit status.
func (a *App) exit(ctx context.Context, command *cobra.Command, args []string, err error) int {
	if status, ok := errors.AsType[ExitError](err); ok && err.Error() == status.Error() {
		return int(status)
	}
	if err == nil || readerLeft(err) {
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
