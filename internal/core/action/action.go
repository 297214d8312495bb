// Package action has the built-in actions, the catalogue of a binary's actions, and the kind Destination.
//
// Configuring an action makes no call. A member's values and parameters are always bound or escaped, and never read as a template or as SQL.
package action

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/platform/timing"
)

const (
	defaultTimeout     = 10 * time.Second
	defaultConcurrency = 8
	maxConcurrency     = 256
	maxBatch           = 1000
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
	// Target is what the action acts on. A step keeps its identity while its target stays the same.
	Target string
	// Local is set if the action only writes tags. Operators may use such an action, and it reads no record.
	Local      bool
	Connection string
	// SQL is its statement, if it has one.
	SQL string
	// Names are the values that its body or its statement names, such as record.city.
	Names []string
	// OnlyNames is set if the action reads no value but those in Names. The standard body and a user's action get all values.
	OnlyNames bool
}

// ReadsWholeRecord reports whether its calls may depend on any field of a member's record.
func (t Traits) ReadsWholeRecord() bool { return !t.OnlyNames || slices.Contains(t.Names, "record") }

// ReadsRecord reports whether its calls may depend on a member's record at all.
func (t Traits) ReadsRecord() bool { return t.ReadsWholeRecord() || len(t.NamesIn("record")) > 0 }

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

// Register adds actions. It refuses two of one name.
func (c Catalogue) Register(all ...actions.Action) error {
	for _, action := range all {
		if action.Name() == "" || c[action.Name()] != nil {
			return fmt.Errorf("each action needs a name of its own, and %q is not one", action.Name())
		}
		c[action.Name()] = action
	}
	return nil
}

// Configure prepares the action of a spec, and makes no call. Its error names the field that is wrong. params is nil outside
// a run, and the result then serves only for its traits.
func (c Catalogue) Configure(spec Spec, params placeholder.Values) (*Configured, error) {
	action := c[spec.Action]
	if action == nil {
		return nil, invalidField("action", "%q is not an action here: choose one of %s, or run every process as the binary that has it",
			spec.Action, strings.Join(slices.Sorted(maps.Keys(c)), ", "))
	}
	with, configured := map[string]json.RawMessage{}, &Configured{}
	if len(spec.With) > 0 && json.Unmarshal(spec.With, &with) != nil {
		return nil, invalidField("with", "expected fields (name: value)")
	}
	p := &configured.Pacing
	if err := errors.Join(decodePacing(with, "limit", &p.Limit), decodePacing(with, "batch", &p.Batch),
		decodePacing(with, "concurrency", &p.Concurrency), decodePacing(with, "timeout", &p.Timeout)); err != nil {
		return nil, err
	}
	configured.Target = Target(spec)
	var err error
	if configured.Caller, err = configure(action, json.RawMessage(configured.Target), params); err != nil {
		return nil, withField(err)
	}
	if builtin, ok := configured.Caller.(interface{ traits() Traits }); ok {
		configured.Traits = builtin.traits()
	}
	if configured.Local {
		p.Batch, p.Concurrency = cmp.Or(p.Batch, maxBatch), 1
	}
	p.Batch, p.Concurrency = cmp.Or(p.Batch, 1), cmp.Or(p.Concurrency, defaultConcurrency)
	p.Timeout = cmp.Or(p.Timeout, timing.Duration(defaultTimeout.String()))
	switch {
	case p.Batch < 1 || p.Batch > maxBatch:
		return nil, invalidField("with.batch", "it must be from 1 to %d", maxBatch)
	case p.Concurrency < 1 || p.Concurrency > maxConcurrency:
		return nil, invalidField("with.concurrency", "it must be from 1 to %d", maxConcurrency)
	}
	return configured, nil
}

// configure fills the parameters into the `with` of a user's action. A built-in action gets them separately, and binds or escapes them.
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

// Target returns the Traits.Target of a user's action, which is all of its `with` but the pacing. It needs no catalogue.
func Target(spec Spec) string { return withoutPacing(spec) }

// Content returns the part of `with` that decides a call's content, followed by the values of the parameters that it names.
func Content(spec Spec, params placeholder.Values) string {
	var credentials []string
	if spec.Action == httpName {
		credentials = []string{"headers", "secret"}
	}
	content := withoutPacing(spec, credentials...)
	for _, name := range placeholder.Names(content) {
		content += string(params[name].JSON())
	}
	return content
}

// withoutPacing returns `with`, less the pacing and any other keys.
func withoutPacing(spec Spec, others ...string) string {
	with := map[string]json.RawMessage{}
	_ = json.Unmarshal(spec.With, &with) // what is no object is refused by Configure
	for _, key := range append([]string{"limit", "batch", "concurrency", "timeout"}, others...) {
		delete(with, key)
	}
	own, _ := json.Marshal(with) // it was JSON
	return string(own)
}

func decodePacing(with map[string]json.RawMessage, key string, into any) error {
	value, given := with[key]
	if !given {
		return nil
	}
	err := json.Unmarshal(value, into)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return invalidField("with."+key, "%s is not what it takes: limit is a name, batch and concurrency are numbers, and timeout is written 10s", value)
	} else if err != nil {
		return invalidField("with."+key, "%s", err)
	}
	return nil
}

// builtin is a built-in action whose `with` is decoded into a C.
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
