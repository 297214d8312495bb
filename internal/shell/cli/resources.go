package cli

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

func (a *App) showChanges(changes []resource.Changed) error {
	defer func() {
		for _, changed := range changes {
			a.warn(changed.Resource, changed.Warnings)
		}
	}()
	return a.Show(changes, func(p *Page) {
		for _, changed := range changes {
			p.Line(changed.Resource, Status(changed.Change))
			if p.next(changed.Next); changed.Paused {
				p.Field("schedule", Status("paused"))
			}
		}
	})
}

func (a *App) get() *cobra.Command {
	var filter resource.Filter
	command := &cobra.Command{
		Use: "get [KIND|KIND/NAME]", Short: "List resources, or print one as the YAML that apply reads", Args: TakesArgs(0, 2),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			ref := strings.Join(args, "/")
			if strings.Contains(ref, "/") {
				return a.getOne(ctx, ref)
			}
			filter.Kind = ref
			read := func() ([]*models.Resource, error) { return a.Resources.List(ctx, a.Actor, filter) }
			return showTable(a, "resources", &filter.Request, read, "RESOURCE VERSION UPDATED FOLDER DESCRIPTION", func(r *models.Resource) []any {
				return []any{r.Ref(), r.Version, r.Updated, r.Folder, Truncate(r.Description, 60)}
			})
		}),
	}
	command.Flags().StringVar(&filter.Folder, "folder", "", "list only those in the folder `NAME`, and below it")
	command.Flags().BoolVar(&filter.Deleted, "deleted", false, "list the recycle bin")
	return command
}

func (a *App) getOne(ctx context.Context, ref string) error {
	found, err := a.Resources.Get(ctx, a.Actor, ref)
	if err != nil {
		return err
	}
	document, err := resource.YAML(found)
	if err != nil {
		return err
	}
	return a.Show(found, func(p *Page) { p.Text("", document) })
}

func (a *App) delete() *cobra.Command {
	return &cobra.Command{
		Use: "delete KIND/NAME...", Short: "Move resources to the recycle bin; their data stays", Args: TakesArgs(1, math.MaxInt),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			changes, err := a.Resources.Delete(ctx, a.Actor, args...)
			if err != nil {
				return err
			}
			return a.showChanges(changes)
		}),
	}
}

func (a *App) run() *cobra.Command {
	var options resource.RunOptions
	command := &cobra.Command{
		Use: "run KIND/NAME", Short: "Run a resource now", Args: TakesArgs(1, 1),
		Example: "  sluice run plan/alpha --from 2025-03-01 --to 2025-03-31",
	}
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "for a plan, an audience or a script: find what it would do, and do none of it")
	ParamFlag(command, &options.Params)
	DayFlags(command, "for a plan: ", &options.From, &options.To, &options.Force)
	return a.StartsRun(command, func(ctx context.Context, args []string) (*models.Run, error) {
		return a.Resources.Run(ctx, a.Actor, args[0], options)
	})
}

func (a *App) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of resource files, for editors", Args: TakesArgs(0, 0),
		RunE: a.Standalone(func(context.Context, []string) error {
			a.JSON = true
			return a.Show(a.Resources.Schema(), nil)
		}),
	}
}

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
