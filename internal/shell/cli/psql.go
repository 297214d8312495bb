package cli

import (
	"context"
	"errors"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/ownserver"
)

func (a *App) psql() *cobra.Command {
	return &cobra.Command{
		Use: "psql [PSQL_ARGUMENT...]", Short: "Open psql on Sluice's own PostgreSQL", DisableFlagParsing: true,
		Example: `  sluice psql -c 'select count(*) from job'`,
		RunE: a.Connected(func(ctx context.Context, args []string) (err error) {
			if !a.Settings.Own() { // the URL's password would show in psql's arguments
				return fault.Usage.New("this is for Sluice's own server: reach the one in SLUICE_DATABASE_URL with psql itself")
			}
			program, err := ownserver.Psql()
			if err != nil {
				return err
			}
			servers, err := a.Settings.Servers(ctx, a.Log)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, servers.Close()) }()
			// Ctrl-C reaches psql by itself, and there cancels one query.
			psql := exec.CommandContext(context.WithoutCancel(ctx), program, append([]string{"--dbname", servers.DatabaseURL}, args...)...)
			psql.Stdin, psql.Stdout, psql.Stderr = a.Stdin, a.Stdout, a.Stderr.out
			if err = psql.Run(); psql.ProcessState != nil && !psql.ProcessState.Success() {
				return ErrFailed // it has said why
			}
			return err
		}),
	}
}
