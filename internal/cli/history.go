package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/resource"
)

func (a *app) history() *cobra.Command {
	command := &cobra.Command{Use: "history KIND/NAME", Short: "List a resource's versions", Args: takes(1, 1)}
	wanted := command.Flags().Int("version", 0, "print version `N` as YAML")
	command.RunE = a.connected(func(ctx context.Context, args []string) error {
		history, err := a.Resources.History(ctx, a.actor, args[0])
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
				return a.show(version, func(p *page) { p.text("", document) })
			}
			rows[i] = []any{version.Version, version.Created, version.Actor}
		}
		if *wanted != 0 {
			return fault.NotFound.New("%s has no version %d", args[0], *wanted)
		}
		if !history.Resource.Deleted.IsZero() {
			defer a.note("It is in the recycle bin: `sluice restore %s` brings it back.", history.Resource.Ref())
		}
		return a.show(history.Versions, func(p *page) { p.table("VERSION APPLIED BY", rows) })
	})
	return command
}

func (a *app) restore() *cobra.Command {
	command := &cobra.Command{
		Use: "restore KIND/NAME [VERSION]", Short: "Bring a resource back from the recycle bin, or to an earlier version", Args: takes(1, 2),
	}
	version := command.Flags().Int("version", 0, "the same as VERSION")
	command.RunE = a.connected(func(ctx context.Context, args []string) (err error) {
		if len(args) > 1 {
			if *version, err = strconv.Atoi(args[1]); err != nil {
				return fault.Usage.New("%q is not a version's number: `sluice history %s` lists them", args[1], args[0])
			}
		}
		changes, err := a.Resources.Restore(ctx, a.actor, args[0], *version)
		if err != nil {
			return err
		}
		return a.showChanges(changes)
	})
	return command
}

func (a *app) audit() *cobra.Command {
	var filter access.Filter
	command := &cobra.Command{
		Use: "audit", Short: "Show who did what, the newest first", Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, _ []string) error {
			list := a.Audit.List
			if a.actor.Tenant.Guest() {
				list = a.Audit.Trail
			}
			entries, err := list(ctx, a.actor, filter)
			if err != nil {
				return err
			}
			defer a.noteListed("entries", len(entries), filter.Limit)
			return a.show(entries, func(p *page) {
				rows := make([][]any, len(entries))
				for i, entry := range entries {
					rows[i] = []any{entry.Created, entry.Actor, entry.Action, entry.Target, entry.Detail}
				}
				p.table("WHEN WHO DID TO DETAIL", rows)
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Actor, "user", "", "only what the user `NAME` did")
	flags.StringVar(&filter.Action, "action", "", "only this `ACTION`, such as resource.apply, or all of a kind, such as run")
	flags.StringVar(&filter.Target, "target", "", "only what was done to this resource, run, task or token")
	flags.Var(moment(&filter.Since), "since", "only what was done since then: 90m, 7d, 2025-03-01")
	flags.Var(moment(&filter.Until), "until", "only what was done before then")
	a.tenantFlag(command)
	a.limitFlag(command, &filter.Limit)
	return command
}
