package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/timing"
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
				rows := make([][]any, len(tokens))
				for i, t := range tokens {
					rows[i] = []any{t.ID, t.Kind, t.User, t.Role, t.Tenant, t.Created, t.Expires}
				}
				p.Table("ID KIND USER ROLE TENANT CREATED EXPIRES", rows)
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
func AccessCommands(tokens *token.Service, audit access.Log) func(*App) {
	return func(app *App) {
		a := accessCommands{app, tokens, audit}
		a.Add(WatchGroup, a.audit())
		a.Add(ProcessGroup, a.token())
	}
}
