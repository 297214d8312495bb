package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/migrations"
)

// stamped is the version that `make dist` sets.
var stamped string

// version returns Sluice's version, also in a binary of the user's own.
func version() string {
	const module = "github.com/sluice/sluice"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" {
				return cmp.Or(stamped, m.Version)
			}
		}
	}
	return cmp.Or(stamped, "(devel)")
}

func (a *App) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the version of this binary, and of the database schema that it needs", Args: TakesArgs(0, 0),
		RunE: a.Standalone(func(context.Context, []string) error {
			built := struct {
				Version  string `json:"version"`
				Schema   int    `json:"schema"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version(), migrations.Latest(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.Show(built, func(p *Page) {
				p.Line("sluice", built.Version)
				p.Field("schema", built.Schema)
				p.Field("built", built.Go+", "+built.Platform)
			})
		}),
	}
}
