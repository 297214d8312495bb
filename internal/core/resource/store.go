package resource

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// Config is what a Store uses.
type Config struct {
	DB     *bun.DB
	Engine *engine.Engine
	// Redact hides secrets in the text of a warning.
	Redact func(string) string
	// Timezone, if set, overrides the installation's zone.
	Timezone zone.Name
}

// Store holds the resources of every kind.
type Store struct {
	Config
	// Breaks, if set, returns for each of some resources the others that are downstream of it.
	Breaks func(ctx context.Context, actor access.Actor, refs []string) ([][]string, error)
	// Changed, if set, is called once a change has committed, and before the change returns.
	Changed func(ctx context.Context)

	kinds []AnyKind
}

// NewStore returns a store of those kinds.
func NewStore(config Config, kinds ...AnyKind) *Store { return &Store{Config: config, kinds: kinds} }

// Register adds kinds. Call it before any other use of the store.
func (s *Store) Register(kinds ...AnyKind) { s.kinds = append(s.kinds, kinds...) }

// kind finds a kind by its name, in any letter case or in the plural, as in `sluice get plans`.
func (s *Store) kind(name string) (AnyKind, error) {
	for _, kind := range s.kinds {
		if strings.EqualFold(name, kind.name()) || strings.EqualFold(name, kind.name()+"s") {
			return kind, nil
		}
	}
	return nil, fault.Invalid.New("%q is not a kind: choose one of %s", name, strings.Join(s.Kinds(), ", "))
}

// Get returns the resource named kind/name.
func (s *Store) Get(ctx context.Context, actor access.Actor, ref string) (*models.Resource, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	resource, err := s.Find(ctx, s.DB, ref)
	if err != nil {
		return nil, err
	}
	return resource, s.reorderSpec(resource)
}

// Filter picks resources. An empty field picks all.
type Filter struct {
	Kind string
	// Folder picks those in it, and in the folders below it.
	Folder string
	// Deleted picks the recycle bin.
	Deleted bool
	// Scheduled picks those that have a schedule.
	Scheduled bool
	paging.Request
}

// Kinds lists the names of the kinds.
func (s *Store) Kinds() []string {
	names := make([]string, len(s.kinds))
	for i, kind := range s.kinds {
		names[i] = kind.name()
	}
	return names
}

// Runnable reports whether resources of a kind run.
func (s *Store) Runnable(kindName string) bool {
	kind, err := s.kind(kindName)
	return err == nil && kind.blank().start != nil
}

// Takes reports whether an option means something to the runs of a kind.
func (s *Store) Takes(kindName string, option Option) bool {
	kind, err := s.kind(kindName)
	return err == nil && kind.blank().takes&option != 0
}

// Writable reports whether an actor may apply and delete resources of a kind.
func (s *Store) Writable(actor access.Actor, kindName string) bool {
	kind, err := s.kind(kindName)
	return err == nil && actor.Role >= kind.writer()
}

// List returns resources, by kind and name.
func (s *Store) List(ctx context.Context, actor access.Actor, filter Filter) ([]*models.Resource, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	resources := []*models.Resource{}
	query := s.DB.NewSelect().Model(&resources).Where("(delete_datetime is not null) = ?", filter.Deleted).
		Where("key > ?", connect.Text(filter.After)).Order("key").Limit(int64(filter.Limit))
	if folder := strings.Trim(filter.Folder, "/"); folder != "" {
		query.Where("starts_with(btrim(folder, '/') || '/', ?)", connect.Text(folder)+"/")
	}
	if filter.Scheduled {
		query.Where("id in (select resource_id from sluice.schedule)")
	}
	if filter.Kind != "" {
		kind, err := s.kind(filter.Kind)
		if err != nil {
			return nil, err
		}
		query.Where("kind = ?", kind.name())
	}
	if err := query.Scan(ctx); err != nil {
		return nil, err
	}
	for _, resource := range resources {
		if err := s.reorderSpec(resource); err != nil {
			return nil, err
		}
	}
	return resources, nil
}

// reorderSpec puts a spec's fields back in their declared order, which jsonb does not keep.
func (s *Store) reorderSpec(resource *models.Resource) error {
	b, err := s.bind(resource)
	if err == nil {
		resource.Spec, err = json.Marshal(b.spec)
	}
	return err
}

func (s *Store) key(ref string) (string, error) {
	kindName, name, ok := strings.Cut(ref, "/")
	if !ok {
		return "", fault.Usage.New("%q is not of the form KIND/NAME, such as plan/alpha", ref)
	}
	kind, err := s.kind(kindName)
	if err != nil {
		return "", err
	}
	return keyOf(kind.name(), name), nil
}

// NameOf returns the name in ref, which is either a name alone or kind/name of the given kind.
func NameOf(kind, ref string) (string, error) {
	given, name, qualified := strings.Cut(ref, "/")
	switch {
	case !qualified:
		return ref, nil
	case !strings.EqualFold(given, kind):
		return "", fault.Usage.New("%s is of another kind: write %s/NAME, or the name alone", ref, strings.ToLower(kind))
	}
	return name, nil
}

func live(ctx context.Context, db bun.IDB, key string) (*models.Resource, error) {
	resource := &models.Resource{}
	err := db.NewSelect().Model(resource).Where("key = ? and delete_datetime is null", connect.Text(key)).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.NotFound.New("there is no %s: `sluice get` lists what there is", key)
	}
	return resource, err
}

// Find returns the resource named kind/name, for the code that acts on it.
func (s *Store) Find(ctx context.Context, db bun.IDB, ref string) (*models.Resource, error) {
	key, err := s.key(ref)
	if err != nil {
		return nil, err
	}
	return live(ctx, db, key)
}

// Load returns the current spec of a resource, for the code that acts on it.
func Load[S any](ctx context.Context, db bun.IDB, kind, name string) (*S, error) {
	resource, err := live(ctx, db, keyOf(kind, name))
	if err != nil {
		return nil, err
	}
	spec := new(S)
	return spec, json.Unmarshal(resource.Spec, spec)
}

// Last is Load for a resource that may have been deleted.
func Last[S any](ctx context.Context, db bun.IDB, kind, name string) (*S, error) {
	var resource models.Resource
	if err := db.NewSelect().Model(&resource).Where("key = ?", keyOf(kind, name)).Scan(ctx); err != nil {
		return nil, err
	}
	spec := new(S)
	return spec, json.Unmarshal(resource.Spec, spec)
}

// change runs fn in a transaction under the lock on resources, so that the references that it checks stay valid.
func (s *Store) change(ctx context.Context, fn func(context.Context, *engine.Tx) error) error {
	err := s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		if _, err := tx.ExecContext(ctx, `select pg_advisory_xact_lock(hashtext('sluice resources'))`); err != nil {
			return err
		}
		return fn(ctx, tx)
	})
	if err == nil && s.Changed != nil {
		s.Changed(ctx)
	}
	return err
}
