package action

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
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
