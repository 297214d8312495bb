package cli

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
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
			return ShowList(a, "resources", &filter.Request, read, func(p *Page, resources []*models.Resource) {
				rows := make([][]any, len(resources))
				for i, r := range resources {
					rows[i] = []any{r.Ref(), r.Version, r.Updated, r.Folder, Truncate(r.Description, 60)}
				}
				p.Table("RESOURCE VERSION UPDATED FOLDER DESCRIPTION", rows)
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
