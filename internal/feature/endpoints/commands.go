package endpoints

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/shell/cli"
)

type commands struct {
	*cli.App
	Endpoints *endpoint.Service
}

func (a commands) add() {
	a.AddColours(cli.Colours{"online": cli.Green, "offline": cli.Faint})
	a.Add(cli.ServeGroup, a.endpoint())
}

func (a commands) endpoint() *cobra.Command {
	listing := &cobra.Command{
		Use: "list", Short: "List the data endpoints, and the apps that may call them", Args: cli.TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			all, err := a.Endpoints.List(ctx, a.Actor)
			if err != nil {
				return err
			}
			defer a.NoteListed("endpoints", len(all), 0)
			return a.Show(all, func(p *cli.Page) {
				rows := make([][]any, len(all))
				for i, e := range all {
					var apps []string
					for _, g := range e.Callers {
						apps = append(apps, g.App+map[bool]string{true: " (expired)"}[g.Expired])
					}
					rows[i] = []any{e.Name, e.Method, e.Path, map[bool]cli.Status{true: "online", false: "offline"}[e.Online], cli.JoinWords(apps)}
				}
				p.Table("NAME METHOD PATH STATE APPS", rows)
			})
		}),
	}
	var params map[string]string
	trying := &cobra.Command{
		Use: "try ENDPOINT", Short: "Run an endpoint's query, with no app's credentials", Args: cli.TakesArgs(1, 1),
		Example: "  sluice endpoint try jobs --param platform=BOSS --param limit=3",
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			answer, err := a.Endpoints.Try(ctx, a.Actor, args[0], params)
			if err != nil {
				return err
			}
			var text bytes.Buffer
			if err := json.Indent(&text, answer.JSON(), "", "  "); err != nil {
				return err
			}
			return a.Show(answer, func(p *cli.Page) { p.Text("", text.String()) })
		}),
	}
	cli.ParamFlag(trying, &params)
	return cli.Parent("endpoint", "Look at the data endpoints, and try them", listing, trying)
}
