package connection

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
)

// DialectOf returns that of a Connection or, for "", of Sluice's own database. It refuses one that runs no users' SQL.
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

// Reading reads some SQL in a dialect, and returns the names of its values.
type Reading func(statement.Dialect) (names []string, err error)

// Check is for when a Connection's driver is not known yet. It refuses only what no driver would take, and returns
// the names that the first to take it would bind.
func (read Reading) Check(name string) ([]string, error) {
	names, err := read(statement.Postgres)
	if name == "" || err == nil {
		return names, err
	}
	others, otherErr := read(statement.MySQL)
	switch {
	case otherErr == nil:
		return others, nil
	case err.Error() == otherErr.Error():
		return nil, err
	}
	return nil, fmt.Errorf("for %s, %w; for %s, %w", statement.Postgres.Name, err, statement.MySQL.Name, otherErr)
}

// Verify reads it by the driver of its Connection, and reports what is wrong with either in their fields.
func (read Reading) Verify(ctx context.Context, tx bun.IDB, name string, c *resource.Checker, nameField, sqlField string) ([]string, error) {
	dialect, err := DialectOf(ctx, tx, name)
	if fault.KindOf(err) == fault.Invalid {
		c.Problem(nameField, "%s", err)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	names, err := read(dialect)
	if err != nil {
		c.Problem(sqlField, "for %s, %s", dialect.Name, err)
	}
	return names, nil
}
