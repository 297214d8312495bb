package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/platform/settings"
)

// Doctor wires the checks. They need no service, and so work where those cannot be opened.
type Doctor func(settings.Settings, *settings.Servers) doctor.Doctor

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check the servers, the schema, the queues, workers and schedulers, connections and pipelines' sources", Args: takes(0, 0),
		RunE: a.local(func(ctx context.Context, _ []string) error {
			servers, err := a.settings.Servers(ctx, a.log)
			if err != nil {
				return err
			}
			findings := a.wiring.Doctor(a.settings, servers).Examine(ctx)
			err = errors.Join(servers.Close(), a.show(findings, func(p *page) {
				rows := make([][]any, len(findings.Checks))
				for i, check := range findings.Checks {
					rows[i] = []any{state(check.Health), check.Name, check.Detail}
				}
				p.table("", rows)
			}))
			switch {
			case err != nil || findings.Health == doctor.OK:
				return err
			case findings.Health == doctor.Warning:
				return errNeedsLook
			default:
				return errFailed
			}
		}),
	}
}
