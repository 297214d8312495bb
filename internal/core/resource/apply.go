package resource

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// Change is what happened to a resource.
type Change string

// The changes.
const (
	Created   Change = "created"
	Updated   Change = "updated"
	Unchanged Change = "unchanged"
	Deleted   Change = "deleted"
)

// Changed is what an operation did to one resource.
type Changed struct {
	Resource string `json:"resource"`
	Change   Change `json:"change"`
	Version  int    `json:"version"`
	// Next holds its first few fire times, if it has a schedule.
	Next   []time.Time `json:"next,omitempty"`
	Paused bool        `json:"paused,omitempty"`
	// Warnings say what could not be checked.
	Warnings []string `json:"warnings,omitempty"`
}

// Apply creates or updates every resource in the files, or none.
func (s *Store) Apply(ctx context.Context, actor access.Actor, files ...File) ([]Changed, error) {
	return s.apply(ctx, actor, "resource.apply", keepStored, files...)
}

// keepStored calls the kind's Keep, if the resource exists already.
func keepStored(ctx context.Context, tx bun.IDB, doc *document) error {
	if doc.bound.keep == nil {
		return nil
	}
	stored, err := live(ctx, tx, doc.key())
	if fault.KindOf(err) == fault.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	return doc.bound.keep(ctx, tx, stored, doc.checker)
}

// Amend applies a resource as edit changes it, with no other change in between. For a new resource, edit is given an empty spec.
func (s *Store) Amend(ctx context.Context, actor access.Actor, kind, name string,
	edit func(context.Context, bun.IDB, *models.Resource) error,
) (changed Changed, err error) {
	err = s.change(ctx, func(ctx context.Context, tx *engine.Tx) error {
		r, err := s.Find(ctx, tx, kind+"/"+name)
		if fault.KindOf(err) == fault.NotFound {
			r = &models.Resource{Key: keyOf(kind, name), Kind: kind, Name: name, Spec: json.RawMessage(`{}`)}
		} else if err != nil {
			return err
		}
		if err := edit(ctx, tx, r); err != nil {
			return err
		}
		content, err := json.Marshal(r)
		if err != nil {
			return err
		}
		documents, err := s.checkEach(actor, File{Name: r.Ref(), Content: content})
		if err != nil {
			return err
		}
		applied, err := s.saveAll(ctx, tx, actor, "resource.apply", documents)
		if err == nil {
			changed = applied[0]
		}
		return err
	})
	return changed, err
}

// beforeSave may refuse or adjust a document that has no problems of its own, while nobody else changes resources.
type beforeSave func(context.Context, bun.IDB, *document) error

// apply writes action to the audit log for each resource that changes. before may be nil.
func (s *Store) apply(ctx context.Context, actor access.Actor, action string, before beforeSave, files ...File) (applied []Changed, err error) {
	documents, err := s.checkEach(actor, files...)
	if err != nil {
		return nil, err
	}
	err = s.change(ctx, func(ctx context.Context, tx *engine.Tx) (err error) {
		for _, doc := range documents {
			if before == nil || len(doc.checker.problems) > 0 {
				continue
			}
			if err := before(ctx, tx, doc); err != nil {
				return err
			}
		}
		applied, err = s.saveAll(ctx, tx, actor, action, documents)
		return err
	})
	if err != nil {
		return nil, err
	}
	return applied, nil
}

// checkEach reads the files, and notes in each document the problems that it has by itself.
func (s *Store) checkEach(actor access.Actor, files ...File) ([]*document, error) {
	var documents []*document
	for _, file := range files {
		parsed, err := s.parse(file)
		if err != nil {
			return nil, err
		}
		documents = append(documents, parsed...)
	}
	if len(documents) == 0 {
		return nil, fault.Invalid.New("there is no resource to apply: a resource has a kind, a name and a spec")
	}
	for _, doc := range documents {
		if doc.kind == nil {
			continue
		}
		// The role comes first, since a check may look at the machine's files.
		if err := actor.Require(doc.kind.writer()); err != nil {
			return nil, fmt.Errorf("%s: %w", doc.key(), err)
		}
		doc.checker.role = actor.Role
		doc.check()
	}
	return documents, nil
}

func (s *Store) saveAll(ctx context.Context, tx *engine.Tx, actor access.Actor, action string, documents []*document) (applied []Changed, err error) {
	if err := checkTogether(ctx, tx, documents); err != nil {
		return nil, err
	}
	for _, doc := range documents {
		named, err := s.resolveTimezone(ctx, tx, doc)
		if err != nil {
			return nil, err
		}
		if err := doc.compareSchedule(ctx, tx); err != nil {
			return nil, err
		}
		changed, err := save(ctx, tx, actor, action, doc.resource(), doc.bound)
		if err == nil {
			err = markTimezoneNamed(ctx, tx, doc.key(), named)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", doc.key(), err)
		}
		applied = append(applied, changed)
	}
	return applied, s.verify(ctx, tx, documents, applied)
}

// checkTogether finds names that are given twice and references that dangle, and returns all the problems.
func checkTogether(ctx context.Context, tx *engine.Tx, documents []*document) error {
	given := map[string]*document{}
	for _, doc := range documents {
		if doc.kind == nil || doc.Name == "" {
			continue
		}
		if first := given[doc.key()]; first != nil {
			doc.checker.problemAt("name", "%s is also at line %d of %s", doc.key(), first.checker.lines["name"], first.checker.file)
		}
		given[doc.key()] = doc
	}
	var problems Problems
	for _, doc := range documents {
		if err := doc.checker.dropBuiltins(ctx, tx); err != nil {
			return err
		}
		for _, ref := range doc.checker.references {
			key := ref.key()
			if given[key] != nil {
				continue
			}
			if _, err := live(ctx, tx, key); fault.KindOf(err) == fault.NotFound {
				doc.checker.Problem(ref.field, "there is no %s named %q: apply it first, or along with this", ref.kind, ref.name)
			} else if err != nil {
				return err
			}
		}
		problems = append(problems, doc.checker.problems...)
	}
	if len(problems) > 0 {
		return fault.Invalid.New("%w", problems)
	}
	return nil
}

func save(ctx context.Context, tx *engine.Tx, actor access.Actor, action string, given *models.Resource, b boundSpec) (_ Changed, err error) {
	if given.Spec, err = json.Marshal(b.spec); err != nil {
		return Changed{}, err
	}
	resource, change, err := write(ctx, tx, given)
	if err != nil {
		return Changed{}, err
	}
	rule := b.runnable().Schedule
	err = reschedule(ctx, tx, resource, rule)
	changed := Changed{Resource: resource.Ref(), Change: change, Version: resource.Version, Paused: rule != nil && rule.IsPaused()}
	if err != nil || change == Unchanged {
		return changed, err
	}
	_, err = tx.NewInsert().Model(&models.ResourceVersion{
		ResourceID: resource.ID, Version: resource.Version, Folder: resource.Folder, Description: resource.Description,
		Spec: resource.Spec, Actor: actor.Name,
	}).Exec(ctx)
	if err == nil {
		err = dropAlarms(ctx, tx, resource, b.runnable().Policy.Notify)
	}
	if err == nil && b.saved != nil {
		err = b.saved(ctx, tx, resource)
	}
	if err != nil {
		return Changed{}, err
	}
	return changed, actor.Audit(ctx, tx, action, resource.Ref())
}

// write inserts a resource, or gives it a new version if it differs. A deleted resource is restored, with its history.
func write(ctx context.Context, tx *engine.Tx, resource *models.Resource) (*models.Resource, Change, error) {
	resource.Version = 1
	change := Updated
	before, err := live(ctx, tx, resource.Key)
	if fault.KindOf(err) == fault.NotFound {
		change = Created
	} else if err != nil {
		return nil, "", err
	}
	// The name stays as it was first spelled, since runs are filed under it.
	err = tx.NewInsert().Model(resource).On("conflict (key) do update").
		Set(`folder = excluded.folder, description = excluded.description, spec = excluded.spec, refs = excluded.refs,
			starts = excluded.starts, follows = excluded.follows, version = resource.version + 1, update_datetime = now(), delete_datetime = null`).
		Where(`(resource.folder, resource.description, resource.spec, resource.delete_datetime)
			is distinct from (excluded.folder, excluded.description, excluded.spec, null)`).
		Returning("*").Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return before, Unchanged, nil
	}
	return resource, change, err
}
