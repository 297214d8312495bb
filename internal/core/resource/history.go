package resource

import (
	"context"
	"database/sql"
	"errors"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// History is a resource, which may be deleted, and its versions, the newest first.
type History struct {
	Resource *models.Resource
	Versions []models.ResourceVersion
}

// History returns the resource named kind/name, and its versions.
func (s *Store) History(ctx context.Context, actor access.Actor, ref string) (*History, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	key, err := s.key(ref)
	if err != nil {
		return nil, err
	}
	h := &History{Resource: &models.Resource{}}
	err = s.DB.NewSelect().Model(h.Resource).Where("key = ?", connect.Text(key)).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.NotFound.New("there has never been a %s: `sluice get --deleted` lists the recycle bin", key)
	}
	if err == nil {
		err = s.DB.NewSelect().Model(&h.Versions).Where("resource_id = ?", h.Resource.ID).OrderExpr("version desc").Scan(ctx)
	}
	for i := 0; err == nil && i < len(h.Versions); i++ {
		then := h.At(h.Versions[i])
		err = s.reorderSpec(then)
		h.Versions[i].Spec = then.Spec
	}
	if err != nil {
		return nil, err
	}
	return h, s.reorderSpec(h.Resource)
}

// At is the resource as it was in one of its versions.
func (h *History) At(version models.ResourceVersion) *models.Resource {
	then := *h.Resource
	then.Version, then.Folder, then.Description, then.Spec = version.Version, version.Folder, version.Description, version.Spec
	return &then
}

// Restore applies an earlier version again, as a new one. For version 0 it takes a resource out of the recycle bin.
// It neither pauses nor resumes a schedule.
func (s *Store) Restore(ctx context.Context, actor access.Actor, ref string, version int) ([]Changed, error) {
	h, err := s.History(ctx, actor, ref)
	if err != nil {
		return nil, err
	}
	if version == 0 && h.Resource.Deleted.IsZero() {
		return nil, fault.Conflict.New("%s is not deleted: name the version to go back to", h.Resource.Ref())
	}
	for _, earlier := range h.Versions {
		if version == 0 || earlier.Version == version {
			document, err := YAML(h.At(earlier))
			if err != nil {
				return nil, err
			}
			return s.apply(ctx, actor, "resource.restore", keepPause, File{Name: h.Resource.Ref(), Content: []byte(document), FromStore: true})
		}
	}
	return nil, fault.NotFound.New("%s has no version %d: they run from 1 to %d", h.Resource.Ref(), version, h.Resource.Version)
}

// keepPause gives a restored version's schedule the pause of the stored schedule, if there is one.
func keepPause(ctx context.Context, tx bun.IDB, doc *document) error {
	stored := &models.Resource{}
	if err := tx.NewSelect().Model(stored).Where("key = ?", doc.key()).Scan(ctx); err != nil {
		return err
	}
	current, err := RunnableOf(stored)
	if restored := doc.bound.runnable().Schedule; restored != nil && current.Schedule != nil {
		restored.Paused = current.Schedule.Paused
	}
	return err
}
