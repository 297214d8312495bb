// Package programtest lets a package's tests run the commands of a Sluice that has only the features that they need.
package programtest

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/internal/testbed"
)

// Main is testbed.Main for tests that run commands on a testbed.Site. The program is the core and these features.
// Each feature that is named is linked into the test binary, which takes time on every run.
func Main(m *testing.M, features ...program.Constructor) {
	testbed.MainOfCommands(m, func() { program.Main(features...) },
		func(ctx context.Context, args []string, env map[string]string, stdout, stderr io.Writer) int {
			return program.Run(ctx, program.Process{Args: args, Env: env, Stdin: strings.NewReader(""), Stdout: stdout, Stderr: stderr}, features...)
		})
}
