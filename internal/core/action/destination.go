package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// DestinationKind is the name of the kind Destination.
const DestinationKind = "Destination"

// Kind is the kind Destination: an action that an admin sets up, and operators pick by name.
func (c Catalogue) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: DestinationKind, Writer: access.Admin,
		Check: func(spec *Spec, checker *resource.Checker) { c.Check(*spec, checker, "") },
		Trace: func(_ *models.Resource, spec *Spec) resource.Trace { return c.Trace(*spec, nil) },
		Verify: func(ctx context.Context, tx bun.IDB, _ *models.Resource, spec *Spec, checker *resource.Checker) error {
			if configured, err := c.Configure(*spec, nil); err == nil { // or else this binary lacks a user's action
				return configured.Verify(ctx, tx, checker, "")
			}
			return nil
		},
	}
}

// Check reports the problems of a spec at a place in a resource, and the resources that it refers to. It returns nil if the spec is invalid.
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

// Verify parses an sql action's statement in the dialect of its Connection, and leaves in Names only what that dialect binds.
func (c *Configured) Verify(ctx context.Context, tx bun.IDB, checker *resource.Checker, place string) (err error) {
	if sql, ok := c.Caller.(*sqlCaller); ok {
		c.Names, err = connection.Parser(sql.names).Verify(ctx, tx, c.Connection, checker, place+"with.connection", place+"with.sql")
	}
	return err
}

type fieldError struct{ field, message string }

func (e *fieldError) Error() string { return e.field + ": " + e.message }

func invalidField(field, format string, args ...any) error {
	return fault.Invalid.New("%w", &fieldError{field, fmt.Sprintf(format, args...)})
}

// withField converts an error of encoding/json to a fieldError for the field that it is about.
func withField(err error) error {
	if _, ok := errors.AsType[*fieldError](err); ok {
		return err
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalidField("with."+mistyped.Field, "expected %s, found %s", mistyped.Type.Kind(), mistyped.Value)
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return invalidField("with."+strings.Trim(name, `"`), "unknown field")
	}
	return invalidField("with", "%s", err)
}

// Trace returns what a step writes, for lineage. tagTable is the table of its dataset's tags, if that is known.
func (c Catalogue) Trace(spec Spec, tagTable []resource.Place) (t resource.Trace) {
	switch configured, err := c.Configure(spec, nil); {
	case err != nil: // this binary lacks a user's action
	case configured.SQL != "":
		t.SQL = []resource.SQL{{Connection: configured.Connection, Text: configured.SQL}}
	case configured.Local && (configured.Target == "" || placeholder.In(string(spec.With))): // a tag that only a run knows
		t.Moves = []resource.Move{{To: tagTable}}
	case configured.Local:
		t.Moves = []resource.Move{{To: append(tagTable, resource.Named(tag.KindName, configured.Target))}}
	}
	return t
}
