// Package audience selects a dataset's members by a rule, works out who entered and who left, and delivers the steps for them.
//
//	select.go            diff.go          hold.go           apply.go                 deliver.go
//	keys, streamed ─▶ against member ─▶ held? ─(approve)─▶ member and delivery ─▶ calls, by ranges of keys
//	└──────────────────── one transaction ───────────────────────────────────┘
//
// A delivery is one step for one member. A delivery task works a page at a time: page.go marks the page as attempted, send.go
// makes its calls, and results.go records them. Before an enter is retried, refresh.go reads the member's current record.
//
// The invariants:
//   - The table member and the due deliveries change together, so a step stays due until it has been delivered.
//   - A member has due deliveries for one move (an enter or a leave) only: a later move drops them. Runs share a lane, so they keep their order.
//   - A delivery is recorded as attempted before it is sent, and its answer is recorded even after a cancel.
//   - All calls with one id have the same content. If the record or the step has changed, a new delivery replaces the old one.
//   - Every transaction first locks against a delete of the audience. A delete waits for them, and makes later ones stale.
package audience

import (
	"context"
	"encoding/json"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// KindName is the name of the kind Audience.
const KindName = "Audience"

// The task types.
const (
	SelectTask  = worker.Type[Snapshot](handlers.AudienceSelect)
	ApplyTask   = worker.Type[Approval](handlers.AudienceApply)
	DeliverTask = worker.Type[Range](handlers.AudienceDeliver)
)

// Service has the tasks and the operations of this package.
type Service struct {
	DB         *bun.DB
	Engine     *engine.Engine
	Datasets   *dataset.Service
	Parameters *parameter.Service
	Actions    action.Catalogue
	Limiter    *limit.Limiter
	// Redact hides secrets in the replies that are stored.
	Redact func(string) string
	// Lease is the engine's lease on a task. No call starts later than half a lease after its page was marked.
	Lease time.Duration
	// Timezone, if set, overrides the installation's time zone. An audience without a schedule uses that zone.
	Timezone zone.Name
	// Previews, if set, bounds the previews that read their datasets at once.
	Previews connect.Semaphore
	// Called, if set, is told of each call of an action.
	Called func(action string, took time.Duration, err error)
}

// Spec is the spec of an Audience.
type Spec struct {
	Dataset string    `json:"dataset"`
	Rule    rule.Node `json:"rule"`
	OnEnter []Step    `json:"onEnter,omitempty"`
	OnLeave []Step    `json:"onLeave,omitempty"`
	OnEach  []Step    `json:"onEach,omitempty"`
	Hold    Hold      `json:"hold,omitzero"`
	resource.Runnable
}

// Step names a destination, or has an action of its own.
type Step struct {
	// Name, if set, is the step's identity, so that a change to its other fields does not make it a new step.
	Name        string `json:"name,omitempty"`
	Destination string `json:"destination,omitempty"`
	action.Spec
	Ext json.RawMessage `json:"ext,omitempty"`
}

// stepList is one of a spec's lists of steps.
type stepList struct {
	field string
	event actions.Event
	steps []Step
}

func (s *Spec) lists() []stepList {
	return []stepList{{"onLeave", actions.Left, s.OnLeave}, {"onEnter", actions.Entered, s.OnEnter}, {"onEach", actions.Matched, s.OnEach}}
}

func runIDOf(ctx context.Context, tx bun.IDB, task worker.Task) (id string, err error) {
	err = tx.NewRaw(`select run_id from sluice.task where id = ?`, task.ID()).Scan(ctx, &id)
	return id, err
}

func clockAt(now time.Time, name zone.Name) (rule.Clock, error) {
	location, err := name.Load()
	return rule.Clock{Now: now, Zone: location}, err
}
