package cli

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/spf13/cobra"
)

func (a *app) endpoint() *cobra.Command {
	listing := &cobra.Command{
		Use: "list", Short: "List the data endpoints, and the apps that may call them", Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, _ []string) error {
			all, err := a.Endpoints.List(ctx, a.actor)
			if err != nil {
				return err
			}
			defer a.noteListed("endpoints", len(all), 0)
			return a.show(all, func(p *page) {
				rows := make([][]any, len(all))
				for i, e := range all {
					var apps []string
					for _, g := range e.Callers {
						apps = append(apps, g.App+map[bool]string{true: " (expired)"}[g.Expired])
					}
					rows[i] = []any{e.Name, e.Method, e.Path, map[bool]state{true: "online", false: "offline"}[e.Online], list(apps)}
				}
				p.table("NAME METHOD PATH STATE APPS", rows)
			})
		}),
	}
	var params map[string]string
	trying := &cobra.Command{
		Use: "try ENDPOINT", Short: "Run an endpoint's query, with no app's credentials", Args: takes(1, 1),
		Example: "  sluice endpoint try jobs --param platform=BOSS --param limit=3",
		RunE: a.connected(func(ctx context.Context, args []string) error {
			answer, err := a.Endpoints.Try(ctx, a.actor, args[0], params)
			if err != nil {
				return err
			}
			var text bytes.Buffer
			if err := json.Indent(&text, answer.JSON(), "", "  "); err != nil {
				return err
			}
			return a.show(answer, func(p *page) { p.text("", text.String()) })
		}),
	}
	paramFlag(trying, &params)
	return family("endpoint", "Look at the data endpoints, and try them", listing, trying)
}
