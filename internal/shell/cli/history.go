package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
)

func (a *App) history() *cobra.Command {
	command := &cobra.Command{Use: "history KIND/NAME", Short: "List a resource's versions", Args: TakesArgs(1, 1)}
	wanted := command.Flags().Int("version", 0, "print version `N` as YAML")
	command.RunE = a.Connected(func(ctx context.Context, args []string) error {
		history, err := a.Resources.History(ctx, a.Actor, args[0])
		if err != nil {
			return err
		}
		rows := make([][]any, len(history.Versions))
		for i, version := range history.Versions {
			if version.Version == *wanted {
				document, err := resource.YAML(history.At(version))
				if err != nil {
					return err
				}
				return a.Show(version, func(p *Page) { p.Text("", document) })
			}
			rows[i] = []any{version.Version, version.Created, version.Actor}
		}
		if *wanted != 0 {
			return fault.NotFound.New("%s has no version %d", args[0], *wanted)
		}
		if !history.Resource.Deleted.IsZero() {
			defer a.Note("It is in the recycle bin: `sluice restore %s` brings it back.", history.Resource.Ref())
		}
		return a.Show(history.Versions, func(p *Page) { p.Table("VERSION APPLIED BY", rows) })
	})
	return command
}

func (a *App) restore() *cobra.Command {
	command := &cobra.Command{
		Use: "restore KIND/NAME [VERSION]", Short: "Bring a resource back from the recycle bin, or to an earlier version", Args: TakesArgs(1, 2),
	}
	flag := command.Flags().String("version", "", "apply version `N` again, in place of VERSION")
	command.RunE = a.Connected(func(ctx context.Context, args []string) error {
		given, err := ArgOrFlag(OptionalArg(args[1:]), "VERSION", *flag, "version")
		if err != nil {
			return err
		}
		version, err := strconv.Atoi(cmp.Or(given, "0"))
		if err != nil {
			return fault.Usage.New("%q is not a version's number: `sluice history %s` lists them", given, args[0])
		}
		changes, err := a.Resources.Restore(ctx, a.Actor, args[0], version)
		if err != nil {
			return err
		}
		return a.showChanges(changes)
	})
	return command
}
