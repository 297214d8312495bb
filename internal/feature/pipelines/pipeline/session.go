package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// liftTimeouts turns off the timeouts that older versions do not know, and would refuse as login parameters. A snapshot is one
// long transaction, and the target idles while the snapshot waits for the source's writers.
const liftTimeouts = `select set_config(name, '0', false) from pg_settings where name in ('idle_session_timeout', 'transaction_timeout')`

// PostgresConfig has the settings under which values are spelled and read, in a source and in a target.
func PostgresConfig(url string) (*pgxpool.Config, error) {
	config, err := connection.PostgresConfig(url, "sluice pipeline")
	if err != nil {
		return nil, err
	}
	maps.Copy(config.ConnConfig.RuntimeParams, map[string]string{
		"timezone": "UTC", "datestyle": "ISO, MDY", "intervalstyle": "postgres", "extra_float_digits": "3", "bytea_output": "hex",
		"lc_monetary": "C", "standard_conforming_strings": "on", "jit": "off", "statement_timeout": "0", "idle_in_transaction_session_timeout": "0",
		"row_security": "off", // a statement then fails where a policy would have hidden rows from it
	})
	config.ConnConfig.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, liftTimeouts).Close() }
	return config, nil
}

// Blame is connection.MarkPermanent for a session under PostgresConfig. It names the remedy where row security has refused a statement.
func Blame(err error) error {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.Routine == "check_enable_rls" {
		return fault.Forbidden.New("row security would hide rows from the pipeline (%s): give BYPASSRLS to the connection's user, or to the owner "+
			"of the view that reads the table", answer.Message)
	}
	return connection.MarkPermanent(err)
}

// CheckVersion refuses a server_version of PostgreSQL's that lacks what pipelines use.
func CheckVersion(version string) error {
	var major int
	if _, err := fmt.Sscanf(version, "%d", &major); err == nil && major < connect.OldestPostgres {
		return fault.Invalid.New("it is PostgreSQL %d, and a pipeline needs %d or later", major, connect.OldestPostgres)
	}
	return nil
}
