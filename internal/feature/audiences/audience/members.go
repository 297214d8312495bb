package audience

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// WithMembers returns the audience of that name, if the table member says who is in it.
func WithMembers(ctx context.Context, db bun.IDB, name string) (*models.Audience, error) {
	if _, err := resource.Load[Spec](ctx, db, KindName, name); err != nil {
		return nil, err
	}
	a := &models.Audience{}
	if err := db.NewSelect().Model(a).Where("resource_id = (select id from sluice.resource where key = ?)", strings.ToLower(KindName+"/"+name)).Scan(ctx); err != nil {
		return nil, err
	}
	last, err := loadSelection(ctx, db, a.AppliedID)
	switch {
	case err != nil:
		return nil, err
	case a.AppliedID == 0:
		return nil, fault.Conflict.New("audience/%s has no members until a run has been applied: sluice run audience/%[1]s", a.Name)
	case !last.snapshot.keepsMembers():
		return nil, fault.Conflict.New("audience/%s has only onEach steps, so it keeps no members: `sluice deliveries` lists its matches", a.Name)
	}
	return a, nil
}
