package cli

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

func (a accessCommands) token() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the tokens and the console's sessions that are valid", Args: TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			tokens, err := a.Tokens.List(ctx, a.Actor)
			if err != nil {
				return err
			}
			defer a.NoteListed("tokens", len(tokens), 0)
			return a.Show(tokens, func(p *Page) {
				p.Table("ID KIND USER ROLE TENANT CREATED EXPIRES", rowsOf(tokens, func(t models.Token) []any {
					return []any{t.ID, t.Kind, t.User, t.Role, t.Tenant, t.Created, t.Expires}
				}))
			})
		}),
	}
	revoke := &cobra.Command{
		Use: "revoke TOKEN_ID", Short: "End a token, and the sessions that were opened with it", Args: TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			revoked, err := a.Tokens.Revoke(ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			return a.Show(revoked, func(p *Page) { p.Line(revoked.ID, "of", revoked.User, "is revoked") })
		}),
	}
	return Parent("token", "Create, list and revoke tokens for the API and the console", a.tokenCreate(), list, revoke)
}

func (a accessCommands) tokenCreate() *cobra.Command {
	var (
		request token.Request
		lasts   timing.Duration
	)
	command := &cobra.Command{
		Use: "create --role viewer|operator|admin", Short: "Print a new token; it is never shown again", Args: TakesArgs(0, 0),
		Example: `  curl -H "Authorization: Bearer $(sluice token create --role viewer --expires 1h)" localhost:8080/api/runs`,
		PreRunE: func(*cobra.Command, []string) error {
			if request.Role == 0 {
				return errors.New("give --role viewer, operator or admin")
			}
			return nil
		},
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			request.Lasts = lasts.Value()
			issued, err := a.Tokens.Create(ctx, a.Actor, request)
			if err != nil {
				return err
			}
			return a.Show(issued, func(p *Page) { p.Line(issued.Secret) })
		}),
	}
	flags := command.Flags()
	role := TextFlag("ROLE", &request.Role)
	role.Words = []string{"viewer", "operator", "admin"}
	flags.Var(role, "role", "a viewer reads; an operator also runs work and writes audiences; an admin does all")
	flags.StringVar(&request.User, "user", a.Actor.Name, "the `NAME` that the audit log shows")
	flags.Var(TextFlag("NAME", &request.Tenant), "tenant", "let it open this tenant's knowledge graph, and nothing else")
	flags.Var(TextFlag("DURATION", &lasts), "expires", "how long it lasts, such as 90d (default: until it is revoked)")
	return command
}

type accessCommands struct {
	*App
	Tokens *token.Service
	Audit  access.Log
}

// AccessCommands adds the commands for tokens and the audit log.
func AccessCommands(app *App, tokens *token.Service, audit access.Log) {
	a := accessCommands{app, tokens, audit}
	a.Add(WatchGroup, a.audit())
	a.Add(ProcessGroup, a.token())
}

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
			return showTable(a.App, "entries", &filter.Request, read, "WHEN WHO DID TO DETAIL", func(entry models.AuditEntry) []any {
				if entry.Count > 0 {
					entry.Detail = "tasks that day: " + humanize.Comma(entry.Count)
				}
				return []any{entry.Created, entry.Actor, entry.Action, entry.Target, entry.Detail}
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Actor, "actor", "", "only what `NAME` did")
	flags.StringVar(&filter.Action, "action", "", "only this `ACTION`, such as resource.apply, or all of a kind, such as run")
	flags.StringVar(&filter.Target, "target", "", "only what was done to this `TARGET`: a resource, or the id of a run, a task or a token")
	flags.Var(a.timeFlag(&filter.Since, dayStart), "since", "only what was done since then: how long ago (90m, 7d), or a day or time in the installation's zone")
	flags.Var(a.timeFlag(&filter.Until, dayEnd), "until", "only what was done before that time, or up to the end of that day")
	a.TenantFlag(command, "show the trail of this tenant's knowledge graph instead")
	a.LimitFlag(command, &filter.Limit)
	return command
}
