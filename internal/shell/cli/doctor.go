package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/doctor"
)

// DoctorCommands adds the command doctor. It opens connections of its own, and so works where Connect fails.
func DoctorCommands(a *App, d *doctor.Doctor) {
	a.Add(WatchGroup, a.doctor(d))
}

func (a *App) doctor(d *doctor.Doctor) *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check the servers, the schema, the queues, workers and schedulers, connections and pipelines' sources", Args: TakesArgs(0, 0),
		RunE: a.local(func(ctx context.Context, _ []string) error {
			servers, err := a.Settings.Servers(ctx, a.Log)
			if err != nil {
				return err
			}
			findings := d.At(servers.DatabaseURL, servers.RedisURL).Examine(ctx)
			err = errors.Join(servers.Close(), a.Show(findings, func(p *Page) {
				p.Table("", rowsOf(findings.Checks, func(c doctor.Check) []any { return []any{Status(c.Health), c.Name, c.Detail} }))
			}))
			switch {
			case err != nil || findings.Health == doctor.OK:
				return err
			case findings.Health == doctor.Warning:
				return ErrNeedsLook
			default:
				return ErrFailed
			}
		}),
	}
}
