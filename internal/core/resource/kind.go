// Package resource stores, checks, versions and audits what users configure. It knows no kind: a Kind says all that
// is particular to one.
//
// A resource is named kind/name, in any letter case. Applying is all or nothing, each change is a new version, and
// deleting only marks. No live resource ever refers to one that is missing or deleted.
package resource

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// Kind says all about a kind of resource whose spec is an S. Only Name, Writer and Check are required.
type Kind[S any] struct {
	Name string
	// Writer is the least role that may apply and delete it.
	Writer access.Role
	// Check reports what is wrong with a spec and what it refers to, and may fill in what depends on where it was applied.
	Check func(spec *S, c *Checker)
	// Verify checks a spec against what it refers to, once all that is applied with it has been saved in tx. It runs
	// again when one of those changes.
	Verify func(ctx context.Context, tx bun.IDB, resource *models.Resource, spec *S, c *Checker) error
	// Saved and Deleted update other tables, in the same transaction.
	Saved   func(ctx context.Context, tx *engine.Tx, resource *models.Resource, spec *S) error
	Deleted func(ctx context.Context, tx *engine.Tx, resource *models.Resource) error
	// Gone cleans up on another server, once a delete has committed. Its error is only a warning.
	Gone func(ctx context.Context, resource *models.Resource) error
	// Start gives the tasks of a run, and its lane where that is not the resource's own.
	// A kind that has it is runnable, and its spec embeds Runnable.
	Start func(ctx context.Context, tx *engine.Tx, resource *models.Resource, spec *S, options RunOptions) (engine.RunRequest, error)
	// Resume says how a retry of these tasks goes on if the resource has changed since their run, or refuses the retry.
	// Without it, the retry starts the resource anew.
	Resume func(ctx context.Context, tx bun.IDB, resource *models.Resource, spec *S, tasks []models.Task) (Resumption, error)
	// Reached is for a kind whose runs move a state through time. It returns the earliest fire time that a new run may have.
	Reached func(ctx context.Context, tx bun.IDB, resource *models.Resource, spec *S) (time.Time, error)
	// Keep copies into a spec that is being applied what the stored resource did not get from a file, such as imported days.
	Keep func(ctx context.Context, tx bun.IDB, stored *models.Resource, spec *S, c *Checker) error
	// Trace says what it does with data, for lineage. It may leave out the resources that the spec only refers to.
	Trace func(resource *models.Resource, spec *S) Trace
	// LookUpTrace takes the place of Trace for a kind that must ask the database.
	LookUpTrace func(ctx context.Context, db bun.IDB, spec *S) (Trace, error)
	// Builtin reports whether a name of this kind exists without a resource. Other resources may refer to such a name.
	Builtin func(ctx context.Context, db bun.IDB, name string) (bool, error)
	// Takes says which of the RunOptions apply to the kind.
	Takes Option
}

// AnyKind is a Kind of any spec.
type AnyKind interface {
	name() string
	writer() access.Role
	builtin(ctx context.Context, db bun.IDB, name string) (bool, error)
	// blank returns an empty spec, with the kind's functions bound to it.
	blank() boundSpec
}

// boundSpec is a spec together with its kind's functions, bound to it.
type boundSpec struct {
	spec    any
	takes   Option
	check   func(*Checker)
	verify  func(context.Context, bun.IDB, *models.Resource, *Checker) error
	saved   func(context.Context, *engine.Tx, *models.Resource) error
	deleted func(context.Context, *engine.Tx, *models.Resource) error
	trace   func(context.Context, bun.IDB, *models.Resource) (Trace, error)
	gone    func(context.Context, *models.Resource) error
	start   func(context.Context, *engine.Tx, *models.Resource, RunOptions) (engine.RunRequest, error)
	resume  func(context.Context, bun.IDB, *models.Resource, []models.Task) (Resumption, error)
	reached func(context.Context, bun.IDB, *models.Resource) (time.Time, error)
	keep    func(context.Context, bun.IDB, *models.Resource, *Checker) error
}

func (k Kind[S]) name() string        { return k.Name }
func (k Kind[S]) writer() access.Role { return k.Writer }

func (k Kind[S]) builtin(ctx context.Context, db bun.IDB, name string) (bool, error) {
	if k.Builtin == nil {
		return false, nil
	}
	return k.Builtin(ctx, db, name)
}

func (k Kind[S]) blank() boundSpec {
	spec := new(S)
	b := boundSpec{spec: spec, takes: k.Takes, deleted: k.Deleted, gone: k.Gone, check: func(c *Checker) { k.Check(spec, c) }}
	b.verify = func(ctx context.Context, tx bun.IDB, r *models.Resource, c *Checker) error {
		if k.Verify == nil {
			return nil
		}
		return k.Verify(ctx, tx, r, spec, c)
	}
	if k.Saved != nil {
		b.saved = func(ctx context.Context, tx *engine.Tx, r *models.Resource) error { return k.Saved(ctx, tx, r, spec) }
	}
	if k.Trace != nil {
		b.trace = func(_ context.Context, _ bun.IDB, r *models.Resource) (Trace, error) { return k.Trace(r, spec), nil }
	}
	if k.LookUpTrace != nil {
		b.trace = func(ctx context.Context, db bun.IDB, _ *models.Resource) (Trace, error) {
			return k.LookUpTrace(ctx, db, spec)
		}
	}
	if k.Start != nil {
		b.start = func(ctx context.Context, tx *engine.Tx, r *models.Resource, o RunOptions) (engine.RunRequest, error) {
			return k.Start(ctx, tx, r, spec, o)
		}
	}
	if k.Resume != nil {
		b.resume = func(ctx context.Context, tx bun.IDB, r *models.Resource, tasks []models.Task) (Resumption, error) {
			return k.Resume(ctx, tx, r, spec, tasks)
		}
	}
	if k.Reached != nil {
		b.reached = func(ctx context.Context, tx bun.IDB, r *models.Resource) (time.Time, error) {
			return k.Reached(ctx, tx, r, spec)
		}
	}
	if k.Keep != nil {
		b.keep = func(ctx context.Context, tx bun.IDB, r *models.Resource, c *Checker) error {
			return k.Keep(ctx, tx, r, spec, c)
		}
	}
	return b
}

// runnable returns the spec's schedule and policy, which are empty for a kind that has none.
func (b boundSpec) runnable() *Runnable {
	if spec, ok := b.spec.(interface{ runnable() *Runnable }); ok {
		return spec.runnable()
	}
	return &Runnable{}
}

func (s *Store) bind(resource *models.Resource) (boundSpec, error) {
	kind, err := s.kind(resource.Kind)
	if err != nil {
		return boundSpec{}, err
	}
	b := kind.blank()
	if err := json.Unmarshal(resource.Spec, b.spec); err != nil {
		return boundSpec{}, fmt.Errorf("read the spec of %s: %w", resource.Ref(), err)
	}
	return b, nil
}

func keyOf(kind, name string) string { return strings.ToLower(kind + "/" + name) }
