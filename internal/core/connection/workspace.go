package connection

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
)

// Workspace is the schema in which scripts on Sluice's own database may create objects. It must not be on Sluice's search path, because a
// function there could be picked in place of one that the engine calls.
const Workspace = "workspace"

// workspaceDue says whether the role $1 lacks the schema $2 and Sluice may give it that, and names Sluice's user.
const workspaceDue = `
	select coalesce(
		(select not has_schema_privilege($1::name, oid, 'create') and pg_has_role(nspowner, 'usage') from pg_namespace where nspname = $2::name),
		has_database_privilege(current_database(), 'create')), current_user::text`

// OpenWorkspace creates that schema for the users' role, if Sluice may. Sluice's own user gets all rights on the tables that are created
// there, because its backups would fail otherwise.
func (o *OwnDatabase) OpenWorkspace(ctx context.Context) error {
	if o.login.hasWorkspace.Load() {
		return nil
	}
	err := o.grantWorkspace(ctx)
	o.login.hasWorkspace.Store(err == nil)
	return err
}

func (o *OwnDatabase) grantWorkspace(ctx context.Context) error {
	var (
		due   bool
		owner string
	)
	ask := func(db rowQuerier) error {
		return db.QueryRowContext(ctx, workspaceDue, connect.Prepared, o.role, Workspace).Scan(&due, &owner)
	}
	if err := ask(o.service.DB.DB); err != nil || !due {
		return err
	}
	open := func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, lockRole); err != nil {
			return err
		}
		if err := ask(tx.Tx); err != nil || !due {
			return err
		}
		_, err := o.pool.Exec(ctx, `alter default privileges grant all on tables to `+connect.QuoteName(owner)+
			`; alter default privileges grant all on sequences to `+connect.QuoteName(owner))
		if err == nil {
			_, err = tx.Tx.ExecContext(ctx, `create schema if not exists `+Workspace+`; grant usage, create on schema `+Workspace+` to `+connect.QuoteName(o.role))
		}
		return err
	}
	// A conflict is possible, because work that names the schema is granted USAGE on it without lockRole.
	return retryConflicts(func() error { return o.service.DB.RunInTx(ctx, nil, open) })
}
