// Package pipeline copies tables of PostgreSQL or MySQL into PostgreSQL, and keeps them equal by the source's log.
//
//	plan.go        snapshot.go               follow.go ─▶ batch.go ─▶ write.go
//	checks ─▶ a snapshot, by key ranges ─▶ the log, up to where it stood or for ever
//
// The invariants:
//   - The savepoint is in the target, and commits with the rows. Each transaction there begins with a compare-and-set of
//     its revision, so of two attempts only one can write.
//   - A source transaction is never split over two target transactions.
//   - The source is told only of positions that the target has committed.
//   - Applying a change twice does no harm. So the log corrects a copy that was resumed under a later snapshot.
//   - What the log does not tell is found in the source's catalogue (storage.go). The table is then copied again, or stops.
//   - A pipeline writes to no table that it reads (overlap.go), and empties none that is not its own (ownership.go).
//   - A key has at most one rejected row, and a later change of that key removes it. So a replay overwrites nothing newer.
package pipeline

import (
	"context"
	"maps"
	"slices"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// KindName is the name of the resource kind.
const KindName = "Pipeline"

// The task types.
const (
	SyncTask    = worker.Type[Args](handlers.PipelineSync)
	ReplayTask  = worker.Type[Args](handlers.PipelineReplay)
	ReleaseTask = worker.Type[Route](handlers.PipelineRelease)
)

// Service has the tasks and the operations of this package.
type Service struct {
	DB          *bun.DB
	Engine      *engine.Engine
	Resources   *resource.Store
	Connections *connection.Service
	Sources     map[connection.Driver]Opener
}

// Route is where a pipeline keeps something: a slot on its source, and a savepoint in its target. A pipeline that is given
// another source, target or schema gets a new one, and begins anew.
type Route struct {
	bun.BaseModel `bun:"table:sluice.pipeline" json:"-"`

	ID         string `bun:"id,pk" json:"id"`
	ResourceID string `bun:"resource_id" json:"resource_id"`
	Source     string `bun:"source" json:"source"`
	Target     string `bun:"target" json:"target,omitempty"`
	Schema     string `bun:"schema" json:"schema"`
	// Slot is empty in the mode full.
	Slot string `bun:"slot" json:"slot,omitempty"`
}

// Args are the arguments of a run's task: the pipeline as it was when the run started.
type Args struct {
	Route   Route  `json:"route"`
	Name    string `json:"name"`
	Version int    `json:"version"`
	Spec    Spec   `json:"spec"`
	// Continuous says that the run goes on until the pipeline is changed, or another run waits.
	Continuous  bool `json:"continuous,omitempty"`
	MaxRejected int  `json:"max_rejected"`
	// Resync names the target tables that are to be copied anew.
	Resync []string `json:"resync,omitempty"`
}

func (s *Service) drivers() []connection.Driver { return slices.Sorted(maps.Keys(s.Sources)) }

// openSource also opens a Connection that has been deleted, so that its slot can be dropped.
func (s *Service) openSource(ctx context.Context, route Route) (source Source, err error) {
	driver, url, err := s.address(ctx, route.Source)
	if err == nil && s.Sources[driver] == nil {
		err = fault.Invalid.New("it has the driver %s, and is no source", driver)
	}
	if err == nil {
		source, err = s.Sources[driver](ctx, url, route.Slot)
	}
	return source, wrap("connection/"+route.Source, err)
}

func (s *Service) address(ctx context.Context, name string) (connection.Driver, string, error) {
	spec, err := resource.Last[connection.Spec](ctx, s.DB, connection.KindName, name)
	if err != nil {
		return "", "", err
	}
	url, err := s.Connections.Secrets.ExpandURL(spec.URL)
	return spec.Driver, url, err
}
