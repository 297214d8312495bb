// Package action has Sluice's own actions, the catalogue of all that a binary has, and the kind Destination.
package action

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/placeholder"
	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/timing"
	"github.com/sluice/sluice/models"
)

// DestinationKind is the name of the kind Destination.
const DestinationKind = "Destination"

const (
	defaultTimeout     = 10 * time.Second
	defaultConcurrency = 8
	maxConcurrency     = 256
	// MaxBatch is the most members in one call.
	MaxBatch = 1000
)

// Spec is an action and its configuration: the spec of a Destination, or a step's own.
type Spec struct {
	Action string          `json:"action,omitempty"`
	With   json.RawMessage `json:"with,omitempty"`
}

// Pacing is the part of `with` that every action has.
type Pacing struct {
	Limit       string          `json:"limit"`
	Batch       int             `json:"batch"`
	Concurrency int             `json:"concurrency"`
	Timeout     timing.Duration `json:"timeout"`
}

// Traits are what Sluice knows of a configured action beyond its calls.
type Traits struct {
	// Target is what it acts on. While that stays the same, a step is the same step.
	Target string
	// Local is set where it only writes tags: operators may use it, and it reads no record.
	Local      bool
	Connection string
	// SQL is its statement, if it has one.
	SQL string
	// Names are the values that its body or its statement names, such as record.city.
	Names []string
}

// NamesIn lists the fields of record, or of ext, that it names.
func (t Traits) NamesIn(object string) []string {
	var fields []string
	for _, name := range t.Names {
		if field, found := strings.CutPrefix(name, object+"."); found && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields
}

// Configured is an action that is ready to call.
type Configured struct {
	actions.Caller
	Pacing
	Traits
}

// Catalogue holds actions by name.
type Catalogue map[string]actions.Action

// NewCatalogue refuses two actions of one name.
func NewCatalogue(all ...actions.Action) (Catalogue, error) {
	catalogue := Catalogue{}
	for _, action := range all {
		if action.Name() == "" || catalogue[action.Name()] != nil {
			return nil, fmt.Errorf("each action needs a name of its own, and %q is not one", action.Name())
		}
		catalogue[action.Name()] = action
	}
	return catalogue, nil
}

// Configure makes no call. What is wrong with the spec is a fieldError where its place is known. params is nil before
// a run, when the result serves only for its traits.
func (c Catalogue) Configure(spec Spec, params placeholder.Values) (*Configured, error) {
	action := c[spec.Action]
	if action == nil {
		return nil, wrong("action", "%q is not an action that this binary has: choose one of %s",
			spec.Action, strings.Join(slices.Sorted(maps.Keys(c)), ", "))
	}
	with, configured := map[string]json.RawMessage{}, &Configured{}
	if len(spec.With) > 0 && json.Unmarshal(spec.With, &with) != nil {
		return nil, wrong("with", "expected fields (name: value)")
	}
	p := &configured.Pacing
	if err := errors.Join(take(with, "limit", &p.Limit), take(with, "batch", &p.Batch),
		take(with, "concurrency", &p.Concurrency), take(with, "timeout", &p.Timeout)); err != nil {
		return nil, err
	}
	configured.Target = Target(spec)
	var err error
	if configured.Caller, err = configure(action, json.RawMessage(configured.Target), params); err != nil {
		return nil, placed(err)
	}
	if builtin, ok := configured.Caller.(interface{ traits() Traits }); ok {
		configured.Traits = builtin.traits()
	}
	if configured.Local {
		p.Batch, p.Concurrency = cmp.Or(p.Batch, MaxBatch), 1
	}
	p.Batch, p.Concurrency = cmp.Or(p.Batch, 1), cmp.Or(p.Concurrency, defaultConcurrency)
	p.Timeout = cmp.Or(p.Timeout, timing.Duration(defaultTimeout.String()))
	switch {
	case p.Batch < 1 || p.Batch > MaxBatch:
		return nil, wrong("with.batch", "it must be from 1 to %d", MaxBatch)
	case p.Concurrency < 1 || p.Concurrency > maxConcurrency:
		return nil, wrong("with.concurrency", "it must be from 1 to %d", maxConcurrency)
	}
	return configured, nil
}

// configure gives a user's action its `with` with the values in it. Sluice's own bind them where they use them.
func configure(action actions.Action, with json.RawMessage, params placeholder.Values) (actions.Caller, error) {
	if own, ok := action.(interface {
		bind(json.RawMessage, placeholder.Values) (actions.Caller, error)
	}); ok {
		return own.bind(with, params)
	}
	caller, err := action.Configure(params.Fill(with))
	if err != nil && params == nil && placeholder.In(string(with)) {
		return nil, nil // it may be a number that a placeholder stands for, which only a run can tell
	}
	return caller, err
}

// Target is the Traits.Target of a user's action: all of its `with` but the pacing. It needs no catalogue.
func Target(spec Spec) string {
	with := map[string]json.RawMessage{}
	_ = json.Unmarshal(spec.With, &with) // what is no object is refused by Configure
	for _, key := range []string{"limit", "batch", "concurrency", "timeout"} {
		delete(with, key)
	}
	own, _ := json.Marshal(with) // it was JSON
	return string(own)
}

func take(with map[string]json.RawMessage, key string, into any) error {
	value, given := with[key]
	if !given {
		return nil
	}
	err := json.Unmarshal(value, into)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return wrong("with."+key, "%s is not what it takes: limit is a name, batch and concurrency are numbers, and timeout is written 10s", value)
	} else if err != nil {
		return wrong("with."+key, "%s", err)
	}
	return nil
}

// Check reports what is wrong with the spec at a place in a resource, and what it refers to. It returns nil if it is wrong.
func (c Catalogue) Check(spec Spec, checker *resource.Checker, place string) *Configured {
	checker.Binds(place+"with", string(spec.With))
	configured, err := c.Configure(spec, nil)
	if problem, ok := errors.AsType[*fieldError](err); ok {
		checker.Problem(place+problem.field, "%s", problem.message)
		return nil
	}
	if configured.Limit != "" {
		checker.Refers(place+"with.limit", limit.KindName, configured.Limit)
	}
	if configured.Connection != "" {
		checker.Refers(place+"with.connection", connection.KindName, configured.Connection)
	}
	return configured
}

// Verify checks a statement by the driver of its Connection, and leaves in Names only what that driver binds.
func (c *Configured) Verify(ctx context.Context, tx bun.IDB, checker *resource.Checker, place string) (err error) {
	if sql, ok := c.Caller.(*sqlCaller); ok {
		c.Names, err = connection.Reading(sql.names).Verify(ctx, tx, c.Connection, checker, place+"with.connection", place+"with.sql")
	}
	return err
}

// Kind is the kind Destination: an action that an admin sets up, and operators pick by name.
func (c Catalogue) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: DestinationKind, Writer: access.Admin,
		Check: func(spec *Spec, checker *resource.Checker) { c.Check(*spec, checker, "") },
		Trace: func(_ *models.Resource, spec *Spec) resource.Trace { return c.Trace(*spec, nil) },
		Verify: func(ctx context.Context, tx bun.IDB, _ *models.Resource, spec *Spec, checker *resource.Checker) error {
			if configured, err := c.Configure(*spec, nil); err == nil { // or else this binary lacks a user's action
				return configured.Verify(ctx, tx, checker, "")
			}
			return nil
		},
	}
}

type fieldError struct{ field, message string }

func (e *fieldError) Error() string { return e.field + ": " + e.message }

func wrong(field, format string, args ...any) error {
	return fault.Invalid.New("%w", &fieldError{field, fmt.Sprintf(format, args...)})
}

// placed finds the field that an error of encoding/json is about.
func placed(err error) error {
	if _, ok := errors.AsType[*fieldError](err); ok {
		return err
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return wrong("with."+mistyped.Field, "expected %s, found %s", mistyped.Type.Kind(), mistyped.Value)
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return wrong("with."+strings.Trim(name, `"`), "unknown field")
	}
	return wrong("with", "%s", err)
}

// builtin is an action whose configuration is a C.
type builtin[C any] struct {
	name      string
	configure func(C, placeholder.Values) (actions.Caller, error)
}

func (b builtin[C]) Name() string { return b.name }

func (b builtin[C]) Configure(with json.RawMessage) (actions.Caller, error) { return b.bind(with, nil) }

func (b builtin[C]) bind(with json.RawMessage, params placeholder.Values) (actions.Caller, error) {
	var config C
	decoder := json.NewDecoder(bytes.NewReader(with))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&config); err != nil {
		return nil, err
	}
	return b.configure(config, params)
}
