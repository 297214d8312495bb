package audience

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const stepIDLength = 12

// Snapshot is an audience, its dataset and its destinations as a run started with them.
type Snapshot struct {
	AudienceID int32           `json:"audience_id"`
	Name       string          `json:"name"`
	Version    int             `json:"version"`
	Dataset    dataset.Dataset `json:"dataset"`
	Rule       rule.Node       `json:"rule"`
	Steps      []resolvedStep  `json:"steps"`
	Hold       Hold            `json:"hold,omitzero"`
	Fired      time.Time       `json:"fired"`
	resource.Setting
	// Once the run has selected, Params holds only plain values, and they have been filled into the rule and each step's ext.
	Params parameter.Set `json:"params,omitzero"`
	DryRun bool          `json:"dry_run,omitempty"`
	// Recorded are the fields that the run's records hold, once it has opened the dataset.
	Recorded []string `json:"recorded,omitempty"`
}

// resolvedStep is a step with its destination's action in it.
type resolvedStep struct {
	// ID identifies the step from run to run.
	ID    string        `json:"id"`
	Label string        `json:"label"`
	Event actions.Event `json:"event"`
	Local bool          `json:"local,omitempty"`
	action.Spec
	Ext json.RawMessage `json:"ext"`
}

func (s *Service) takeSnapshot(ctx context.Context, db bun.IDB, r *models.Resource, spec *Spec, options resource.RunOptions) (Snapshot, error) {
	snapshot := Snapshot{
		Name: r.Name, Version: r.Version, Rule: spec.Rule, Hold: spec.Hold, Setting: options.Setting, Fired: options.Fired, DryRun: options.DryRun,
	}
	err := db.NewRaw(`select id from sluice.audience where resource_id = ?`, r.ID).Scan(ctx, &snapshot.AudienceID)
	if err != nil {
		return snapshot, err
	}
	if snapshot.Dataset, err = s.Datasets.Load(ctx, db, spec.Dataset); err != nil {
		return snapshot, err
	}
	for _, list := range spec.lists() {
		for _, step := range list.steps {
			resolved, err := s.resolve(ctx, db, list.event, step)
			if err != nil {
				return snapshot, err
			}
			snapshot.Steps = append(snapshot.Steps, resolved)
		}
	}
	snapshot.Params, err = parameter.Gather(ctx, db, snapshot.placeholders(), options)
	return snapshot, err
}

// placeholders lists the placeholders in the rule and in the steps.
func (s *Snapshot) placeholders() []string {
	var texts strings.Builder
	s.Rule.Map(func(_ string, value json.RawMessage) json.RawMessage { texts.Write(value); return value })
	for _, step := range s.Steps {
		texts.WriteString(string(step.With) + string(step.Ext))
	}
	return placeholder.Names(texts.String())
}

// fill puts the parameters' values into the rule and each ext. The steps have their ids already, so a new value does not make a new step.
func (s *Snapshot) fill(values placeholder.Values) {
	s.Params, s.Rule = parameter.Set{Values: values}, filled(s.Rule, values)
	for i := range s.Steps {
		s.Steps[i].Ext = values.Fill(s.Steps[i].Ext)
	}
}

func filled(tree rule.Node, values placeholder.Values) rule.Node {
	return tree.Map(func(_ string, value json.RawMessage) json.RawMessage { return values.Fill(value) })
}

// previewRule returns a spec's rule with the parameter values that a run would have now.
func (s *Service) previewRule(ctx context.Context, db bun.IDB, spec *Spec) (rule.Node, placeholder.Values, error) {
	names := (&Snapshot{Rule: spec.Rule}).placeholders()
	timezone, err := s.zoneOf(ctx, db, spec)
	if err != nil {
		return spec.Rule, nil, err
	}
	set, err := parameter.Gather(ctx, db, names, resource.RunOptions{Fired: time.Now(), Setting: resource.Setting{Zone: timezone}})
	if err != nil {
		return spec.Rule, nil, err
	}
	values, err := s.Parameters.Preview(ctx, db, set)
	return filled(spec.Rule, values), values, err
}

func (s *Service) zoneOf(ctx context.Context, db bun.IDB, spec *Spec) (zone.Name, error) {
	if spec.Schedule != nil && spec.Schedule.Timezone != "" {
		return spec.Schedule.Timezone, nil
	}
	return installation.Timezone(ctx, db, s.Timezone)
}

func (s *Service) resolve(ctx context.Context, db bun.IDB, event actions.Event, step Step) (resolvedStep, error) {
	resolved := resolvedStep{Label: cmp.Or(step.Name, step.Destination, step.Action), Event: event, Spec: step.Spec, Ext: step.Ext}
	if len(step.Ext) == 0 {
		resolved.Ext = json.RawMessage(`{}`)
	}
	if step.Destination != "" {
		destination, err := resource.Load[action.Spec](ctx, db, action.DestinationKind, step.Destination)
		if err != nil {
			return resolved, err
		}
		resolved.Spec = *destination
	}
	// A scheduler's binary may lack a user's action. That is no error here: the worker that needs the action reports it.
	var traits action.Traits
	if configured, err := s.Actions.Configure(resolved.Spec, nil); err == nil {
		traits = configured.Traits
	} else {
		traits.Target = action.Target(resolved.Spec)
	}
	resolved.ID, resolved.Local = step.id(event, traits), traits.Local
	return resolved, nil
}

// id hashes what a step sends, and where. So its pacing and its credentials may change without making it a new step.
func (s Step) id(event actions.Event, traits action.Traits) string {
	if string(s.Ext) == "{}" {
		s.Ext = nil
	}
	identity := fmt.Sprintf("action %s %s %s", s.Action, traits.Target, s.Ext)
	switch {
	case s.Name != "":
		identity = "name " + s.Name
	case s.Destination != "":
		identity = fmt.Sprintf("destination %s %s", strings.ToLower(s.Destination), s.Ext)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(string(event)+" "+identity)))[:stepIDLength]
}

// stepIDs lists the steps of those events, in order.
func (s *Snapshot) stepIDs(events ...actions.Event) []string {
	ids := []string{}
	for _, step := range s.Steps {
		if slices.Contains(events, step.Event) {
			ids = append(ids, step.ID)
		}
	}
	return ids
}

// addedSince lists the steps of an event that are new.
func (s *Snapshot) addedSince(last *Snapshot, event actions.Event) []string {
	had := last.stepIDs(event)
	return slices.DeleteFunc(s.stepIDs(event), func(id string) bool { return slices.Contains(had, id) })
}

func (s *Snapshot) hasEach() bool { return len(s.stepIDs(actions.Matched)) > 0 }

// keepsMembers is false for an audience that has only onEach. Its steps often make a row stop matching, which must not count as a leave.
func (s *Snapshot) keepsMembers() bool {
	return !s.hasEach() || len(s.stepIDs(actions.Entered, actions.Left)) > 0
}

func (s *Snapshot) readsRecords() bool {
	return slices.ContainsFunc(s.Steps, func(step resolvedStep) bool { return !step.Local })
}

func (s *Snapshot) retry() worker.Retry { return s.Policy.Retries() }
