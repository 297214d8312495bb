package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
)

// Check reports what is wrong with the spec at a place in a resource, and what it refers to. It returns nil if it is wrong.
func (c Catalogue) Check(spec Spec, checker *resource.Checker, place string) *Configured {
	checker.Binds(place+"with", string(spec.With))
	configured, err := c.Configure(spec, nil)
	if problem, ok := errors.AsType[*fieldError](err); ok {
		checker.Problem(place+problem.field, "%s", problem.message)
		return nil
	}
	if configured.Limit != "" {
		checker.Refers(place+"with.limit", limit.KindName, configured.Limit)
	}
	if configured.Connection != "" {
		checker.Refers(place+"with.connection", connection.KindName, configured.Connection)
	}
	return configured
}

// Verify checks a statement by the driver of its Connection, and leaves in Names only what that driver binds.
func (c *Configured) Verify(ctx context.Context, tx bun.IDB, checker *resource.Checker, place string) (err error) {
	if sql, ok := c.Caller.(*sqlCaller); ok {
		c.Names, err = connection.Reading(sql.names).Verify(ctx, tx, c.Connection, checker, place+"with.connection", place+"with.sql")
	}
	return err
}

type fieldError struct{ field, message string }

func (e *fieldError) Error() string { return e.field + ": " + e.message }

func wrong(field, format string, args ...any) error {
	return fault.Invalid.New("%w", &fieldError{field, fmt.Sprintf(format, args...)})
}

// placed finds the field that an error of encoding/json is about.
func placed(err error) error {
	if _, ok := errors.AsType[*fieldError](err); ok {
		return err
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return wrong("with."+mistyped.Field, "expected %s, found %s", mistyped.Type.Kind(), mistyped.Value)
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return wrong("with."+strings.Trim(name, `"`), "unknown field")
	}
	return wrong("with", "%s", err)
}
