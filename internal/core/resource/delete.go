package resource

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/conceal"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// Delete marks resources as deleted, all or none, unless one that stays refers to them. Their versions are kept, and
// so is the data that they brought in.
func (s *Store) Delete(ctx context.Context, actor access.Actor, refs ...string) ([]Changed, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	broken, err := s.downstreamOf(ctx, actor, refs)
	if err != nil {
		return nil, err
	}
	return s.delete(ctx, actor, refs, broken)
}

// DeleteOrAsk is Delete for a caller that asks for confirmation. Unless anyway is set, it deletes nothing if anything is downstream of
// the resource, and returns what is.
func (s *Store) DeleteOrAsk(ctx context.Context, actor access.Actor, ref string, anyway bool) (downstream, warnings []string, err error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, nil, err
	}
	key, err := s.key(ref)
	if err != nil {
		return nil, nil, err
	}
	if kind, _, _ := strings.Cut(key, "/"); !anyway && s.Writable(actor, kind) {
		if broken, err := s.downstreamOf(ctx, actor, []string{key}); err != nil || broken[key] != nil {
			return broken[key], nil, err
		}
	}
	deleted, err := s.delete(ctx, actor, []string{key}, nil)
	if err != nil {
		return nil, nil, err
	}
	return nil, deleted[0].Warnings, nil
}

func (s *Store) delete(ctx context.Context, actor access.Actor, refs []string, broken map[string][]string) (deleted []Changed, err error) {
	var resources []*models.Resource
	err = s.change(ctx, func(ctx context.Context, tx *engine.Tx) (err error) {
		if resources, err = s.findEach(ctx, tx, refs); err != nil {
			return err
		}
		for _, resource := range resources {
			if err := s.deleteOne(ctx, tx, actor, resource); err != nil {
				return err
			}
			changed := Changed{Resource: resource.Ref(), Change: Deleted, Version: resource.Version}
			if below := broken[resource.Key]; below != nil {
				changed.Warnings = []string{"these are downstream of it, and get nothing more from it: " + strings.Join(below, ", ")}
			}
			deleted = append(deleted, changed)
		}
		for _, gone := range deleted {
			var users []string
			err := tx.NewRaw(`select key from sluice.resource where ? = any (refs) and delete_datetime is null order by key`,
				strings.ToLower(gone.Resource)).Scan(ctx, &users)
			if err != nil {
				return err
			}
			if len(users) > 0 {
				return fault.Conflict.New("nothing was deleted: %s is used by %s: change or delete those first%s",
					gone.Resource, strings.Join(users, ", "), furtherDownstream(broken[strings.ToLower(gone.Resource)], users))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, resource := range resources {
		if err := s.cleanUp(ctx, resource); err != nil {
			deleted[i].Warnings = append(deleted[i].Warnings, s.Redact(conceal.Text(ctx, err)))
		}
	}
	return deleted, nil
}

// downstreamOf returns, by the key of each resource, what is downstream of it.
func (s *Store) downstreamOf(ctx context.Context, actor access.Actor, refs []string) (map[string][]string, error) {
	byKey := map[string][]string{}
	if s.Breaks == nil {
		return byKey, nil
	}
	keys := make([]string, len(refs))
	for i, ref := range refs {
		keys[i], _ = s.key(ref) // the delete names one that is wrong
	}
	lists, err := s.Breaks(ctx, actor, keys)
	for i, list := range lists {
		byKey[keys[i]] = list
	}
	return byKey, err
}

func furtherDownstream(broken, users []string) string {
	if broken = slices.DeleteFunc(broken, func(ref string) bool { return slices.Contains(users, strings.ToLower(ref)) }); len(broken) == 0 {
		return ""
	}
	return "; further downstream are " + strings.Join(broken, ", ")
}

func (s *Store) cleanUp(ctx context.Context, resource *models.Resource) error {
	b, err := s.bind(resource)
	if err != nil || b.gone == nil {
		return err
	}
	return b.gone(ctx, resource)
}

// findEach returns a resource once, however often it is named.
func (s *Store) findEach(ctx context.Context, tx *engine.Tx, refs []string) ([]*models.Resource, error) {
	var resources []*models.Resource
	seen := map[string]bool{}
	for _, ref := range refs {
		resource, err := s.Find(ctx, tx, ref)
		if err != nil {
			return nil, err
		}
		if !seen[resource.ID] {
			resources, seen[resource.ID] = append(resources, resource), true
		}
	}
	return resources, nil
}

func (s *Store) deleteOne(ctx context.Context, tx *engine.Tx, actor access.Actor, resource *models.Resource) error {
	kind, err := s.kind(resource.Kind)
	if err != nil {
		return err
	}
	if err := actor.Require(kind.writer()); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `update sluice.resource set delete_datetime = now() where id = ?`, resource.ID); err != nil {
		return err
	}
	if err := reschedule(ctx, tx, resource, nil); err != nil {
		return err
	}
	if err := dropAlarms(ctx, tx, resource, nil); err != nil {
		return err
	}
	if deleted := kind.blank().deleted; deleted != nil {
		if err := deleted(ctx, tx, resource); err != nil {
			return err
		}
	}
	return actor.Audit(ctx, tx, "resource.delete", resource.Ref())
}
