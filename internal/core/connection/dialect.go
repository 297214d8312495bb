package connection

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
)

// DialectOf returns the dialect of a Connection or, for "", of Sluice's own database. It refuses a driver that runs no users' SQL.
func DialectOf(ctx context.Context, resources bun.IDB, name string) (statement.Dialect, error) {
	if name == "" {
		return statement.Postgres, nil
	}
	spec, err := Find(ctx, resources, name, Postgres, MySQL)
	if err == nil && spec.Driver == MySQL {
		return statement.MySQL, nil
	}
	return statement.Postgres, err
}

// Parser parses some SQL in a dialect, and returns the names of its parameters.
type Reading func(statement.Dialect) (names []string, err error)

// Check validates the SQL before the driver of the named Connection is known. It refuses only SQL that no dialect accepts, and returns the
// parameters that the first accepting dialect finds.
func (parse Reading) Check(name string) ([]string, error) {
	names, err := parse(statement.Postgres)
	if name == "" || err == nil {
		return names, err
	}
	others, otherErr := parse(statement.MySQL)
	switch {
	case otherErr == nil:
		return others, nil
	case err.Error() == otherErr.Error():
		return nil, err
	}
	return nil, fmt.Errorf("for %s, %w; for %s, %w", statement.Postgres.Name, err, statement.MySQL.Name, otherErr)
}

// Verify parses the SQL in the dialect of the named Connection. It reports problems under nameField and sqlField.
func (parse Reading) Verify(ctx context.Context, tx bun.IDB, name string, c *resource.Checker, nameField, sqlField string) ([]string, error) {
	dialect, err := DialectOf(ctx, tx, name)
	if fault.KindOf(err) == fault.Invalid {
		c.Problem(nameField, "%s", err)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	names, err := parse(dialect)
	if err != nil {
		c.Problem(sqlField, "for %s, %s", dialect.Name, err)
	}
	return names, nil
}
