package dataset

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
)

// MarkInexact adds to what Fields gave what only a mapping can say: which declared fields no rule may test. With an error it
// returns them as they were.
func (s *Service) MarkInexact(ctx context.Context, own bun.IDB, d Dataset, fields []rule.Field) ([]rule.Field, error) {
	if d.Connection == "" || len(d.Fields) == 0 {
		return fields, nil
	}
	spec, err := resource.Load[connection.Spec](ctx, own, connection.KindName, d.Connection)
	if err != nil || spec.Driver != connection.OpenSearch { // the others match every field
		return fields, err
	}
	marked, err := s.describe(ctx, own, d)
	if err != nil {
		return fields, err
	}
	return marked, nil
}
