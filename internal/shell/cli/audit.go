package cli

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/models"
)

func (a accessCommands) audit() *cobra.Command {
	var filter access.Filter
	command := &cobra.Command{
		Use: "audit", Short: "Show who did what, the newest first", Args: TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			list := a.Audit.List
			if a.Actor.Tenant.Guest() {
				list = a.Audit.Trail
			}
			read := func() ([]models.AuditEntry, error) { return list(ctx, a.Actor, filter) }
			return ShowList(a.App, "entries", &filter.Request, read, func(p *Page, entries []models.AuditEntry) {
				rows := make([][]any, len(entries))
				for i, entry := range entries {
					rows[i] = []any{entry.Created, entry.Actor, entry.Action, entry.Target, entry.Detail}
					if entry.Count > 0 {
						rows[i][4] = "tasks that day: " + humanize.Comma(entry.Count)
					}
				}
				p.Table("WHEN WHO DID TO DETAIL", rows)
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Actor, "actor", "", "only what `NAME` did")
	flags.StringVar(&filter.Action, "action", "", "only this `ACTION`, such as resource.apply, or all of a kind, such as run")
	flags.StringVar(&filter.Target, "target", "", "only what was done to this `TARGET`: a resource, or the id of a run, a task or a token")
	flags.Var(a.moment(&filter.Since, dayStart), "since", "only what was done since then: how long ago (90m, 7d), or a day or time in the installation's zone")
	flags.Var(a.moment(&filter.Until, dayEnd), "until", "only what was done before that time, or up to the end of that day")
	a.TenantFlag(command, "show the trail of this tenant's knowledge graph instead")
	a.LimitFlag(command, &filter.Limit)
	return command
}
