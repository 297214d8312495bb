package cli

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
)

func (a *app) showChanges(changes []resource.Changed) error {
	defer func() {
		for _, changed := range changes {
			a.warn(changed.Resource, changed.Warnings)
		}
	}()
	return a.show(changes, func(p *page) {
		for _, changed := range changes {
			p.say(changed.Resource, state(changed.Change))
			if p.next(changed.Next); changed.Paused {
				p.field("schedule", state("paused"))
			}
		}
	})
}

func (a *app) get() *cobra.Command {
	var filter resource.Filter
	command := &cobra.Command{
		Use: "get [KIND|KIND/NAME]", Short: "List resources, or print one as the YAML that apply reads", Args: takes(0, 2),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			ref := strings.Join(args, "/")
			if strings.Contains(ref, "/") {
				return a.getOne(ctx, ref)
			}
			filter.Kind = ref
			read := func() ([]*models.Resource, error) { return a.Resources.List(ctx, a.actor, filter) }
			return showList(a, "resources", &filter.Request, read, func(p *page, resources []*models.Resource) {
				rows := make([][]any, len(resources))
				for i, r := range resources {
					rows[i] = []any{r.Ref(), r.Version, r.Updated, r.Folder, clip(r.Description, 60)}
				}
				p.table("RESOURCE VERSION UPDATED FOLDER DESCRIPTION", rows)
			})
		}),
	}
	command.Flags().StringVar(&filter.Folder, "folder", "", "list only those in the folder `NAME`, and below it")
	command.Flags().BoolVar(&filter.Deleted, "deleted", false, "list the recycle bin")
	return command
}

func (a *app) getOne(ctx context.Context, ref string) error {
	found, err := a.Resources.Get(ctx, a.actor, ref)
	if err != nil {
		return err
	}
	document, err := resource.YAML(found)
	if err != nil {
		return err
	}
	return a.show(found, func(p *page) { p.text("", document) })
}

func (a *app) delete() *cobra.Command {
	return &cobra.Command{
		Use: "delete KIND/NAME...", Short: "Move resources to the recycle bin; their data stays", Args: takes(1, math.MaxInt),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			changes, err := a.Resources.Delete(ctx, a.actor, args...)
			if err != nil {
				return err
			}
			return a.showChanges(changes)
		}),
	}
}

func (a *app) run() *cobra.Command {
	var options resource.RunOptions
	command := &cobra.Command{
		Use: "run KIND/NAME", Short: "Run a resource now", Args: takes(1, 1),
		Example: "  sluice run plan/alpha --from 2025-03-01 --to 2025-03-31",
	}
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "for a plan, an audience or a script: find what it would do, and do none of it")
	paramFlag(command, &options.Params)
	dayFlags(command, "for a plan: ", &options.From, &options.To, &options.Force)
	return a.starts(command, func(ctx context.Context, args []string) (*models.Run, error) {
		return a.Resources.Run(ctx, a.actor, args[0], options)
	})
}

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of resource files, for editors", Args: takes(0, 0),
		RunE: a.plain(func(context.Context, []string) error {
			a.json = true
			return a.show(resource.SchemaOf(a.wiring.Kinds...), nil)
		}),
	}
}
