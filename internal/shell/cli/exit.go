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

// statusError ends a command whose result has said all that there is to say.
type statusError int

const (
	errFailed    statusError = 1
	errUsage     statusError = 2
	errNeedsLook statusError = 3
)

func (s statusError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// readerLeft reports whether the reader of standard output has seen enough, as head does. A broken connection to a server
// is EPIPE too, but that is a failure.
func readerLeft(err error) bool {
	write, ok := errors.AsType[*fs.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE)
}

// exit reports an error, and is the one place that turns it into an exit status.
func (a *app) exit(ctx context.Context, command *cobra.Command, err error) int {
	if status, ok := errors.AsType[statusError](err); ok && err.Error() == status.Error() {
		return int(status)
	}
	if err == nil || readerLeft(err) {
		return 0
	}
	message, status := a.settings.Secrets.Redactor()(err.Error()), errFailed
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	a.note("sluice: %s", message)
	if !a.started {
		a.note("See `%s --help`.", command.CommandPath())
		a.json = a.json || slices.Contains(os.Args, "--json") // parsing stopped at the mistake
	}
	if !a.started || fault.KindOf(err) == fault.Usage {
		status = errUsage
	}
	if a.json && !a.shown {
		_ = a.show(map[string]string{"error": message}, nil) // it is on standard error already
	}
	return int(status)
}
