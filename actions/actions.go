// Package actions is what an audience's step can do to its members. An action of your own gets what the built-in ones
// get: batching, concurrency, a time-out, a rate limit, retries, and a record of each delivery.
//
// This package is part of the promised API. The package actiontest checks an action against its rules.
package actions

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/sluice/sluice/worker"
)

// Action is a kind of step. [New] makes one from a function.
type Action interface {
	// Name is what a step calls it.
	Name() string
	// Configure reads a step's `with`, a JSON object, less the keys that Sluice reads for every action: limit, batch,
	// concurrency and timeout. It is also how `apply` checks a step, so it makes no call.
	Configure(with json.RawMessage) (Caller, error)
}

// Caller is an action with its configuration. It is used from many goroutines at once.
type Caller interface {
	// Call acts on a batch, and counts as one call against the step's limit. It may be repeated after a crash, with
	// the same [Delivery.ID]s. It must return soon after ctx ends.
	//
	// An error fails the whole batch, and [Delivery.Err] one member. Either is tried again, unless it is
	// [worker.Permanent]. [worker.Snooze] says that the receiver wants a pause, which holds for the whole limit.
	Call(ctx context.Context, batch *Batch) error
}

// Event is why a step acts on a member.
type Event string

// The events.
const (
	Entered Event = "audience.entered"
	Left    Event = "audience.left"
	Matched Event = "audience.matched" // on every run, for onEach
)

// Batch is the members of one call. There may be more fields later.
type Batch struct {
	Audience string
	Dataset  string
	Event    Event
	// Ext is the step's ext, a JSON object.
	Ext json.RawMessage
	// Size is the most that a batch of this step holds: the step's batch, by default 1.
	Size       int
	Deliveries []*Delivery

	// Commit, if the action sets it, runs in the transaction that records the batch. What it writes to Sluice's
	// database takes effect exactly once. It does not run if the call returns an error. To fail one member, set its Err:
	// the transaction's Fail or Partial rolls the batch back, and fails it without a retry.
	Commit func(ctx context.Context, tx worker.Tx) error
}

// Delivery is one step for one member. There may be more fields later.
type Delivery struct {
	// ID is the same on every retry: give it to the receiver as an idempotency key. A retry with a corrected record, or
	// by a step that has been changed, is a new delivery with a new ID.
	ID  string
	Key string
	// Sequence rises with each delivery for a member, so that a receiver can drop one that arrives late.
	Sequence int64
	// Time is when the run that found the change was fired.
	Time time.Time
	// Record is the member's fields, as a JSON object. An enter that has failed is tried again with the present ones. For
	// a member that has left, it is the record of its enter.
	Record json.RawMessage

	// Reply, if the action sets it, is kept with the delivery, up to 1,000 bytes.
	Reply string
	// Err, if the action sets it, fails this member alone.
	Err error
}

// New returns an action whose `with` is a C. Unknown keys are refused. If *C has the method `Check() error`, that
// checks the rest.
func New[C any](name string, call func(ctx context.Context, config C, batch *Batch) error) Action {
	return typed[C]{name: name, call: call}
}

type typed[C any] struct {
	name   string
	config C
	call   func(context.Context, C, *Batch) error
}

func (a typed[C]) Name() string { return a.name }

func (a typed[C]) Configure(with json.RawMessage) (Caller, error) {
	decoder := json.NewDecoder(bytes.NewReader(with))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&a.config); err != nil {
		return nil, err
	}
	if config, ok := any(&a.config).(interface{ Check() error }); ok {
		if err := config.Check(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a typed[C]) Call(ctx context.Context, batch *Batch) error { return a.call(ctx, a.config, batch) }
