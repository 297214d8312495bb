package audience

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/conceal"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/models"
)

const maxSteps = 50

func (s *Service) check(spec *Spec, c *resource.Checker) {
	if spec.Dataset == "" {
		c.Problem("dataset", "it is required: jobs, companies, or the name of a Dataset")
	} else {
		c.Refers("dataset", dataset.KindName, spec.Dataset)
	}
	reportRule(c, rule.Check(spec.Rule))
	spec.Rule.Map(func(place string, value json.RawMessage) json.RawMessage {
		c.Binds("rule."+place, string(value))
		return value
	})
	for _, list := range spec.lists() {
		if len(list.steps) > maxSteps {
			c.Problem(list.field, "it may have at most %d steps", maxSteps)
			continue
		}
		seen := map[string]bool{}
		for i, step := range list.steps {
			place := fmt.Sprintf("%s[%d].", list.field, i)
			traits, sound := s.checkStep(step, c, place)
			if id := step.id(list.event, traits); sound && seen[id] {
				c.Problem(strings.TrimSuffix(place, "."), "it is the same step as an earlier one: remove it, or give each a name of its own")
			} else {
				seen[id] = true
			}
		}
	}
}

func (s *Service) checkStep(step Step, c *resource.Checker, place string) (traits action.Traits, sound bool) {
	c.Binds(place+"ext", string(step.Ext))
	switch {
	case len(step.Ext) > 0 && step.Ext[0] != '{':
		c.Problem(place+"ext", "expected fields (name: value)")
	case step.Destination != "" && (step.Action != "" || step.With != nil):
		c.Problem(place+"destination", "a step names a destination or has an action and its with, not both")
	case step.Destination != "":
		c.Refers(place+"destination", action.DestinationKind, step.Destination)
		return traits, true
	case step.Action == "":
		c.Problem(place+"action", "a step needs an action or a destination")
	default:
		if configured := s.Actions.Check(step.Spec, c, place); configured != nil {
			if !configured.Local {
				c.Requires(place+"action", access.Admin, "name a Destination that an admin has set up")
			}
			return configured.Traits, true
		}
	}
	return traits, false
}

func reportRule(c *resource.Checker, err error) {
	problems, _ := errors.AsType[rule.Problems](err)
	for _, problem := range problems {
		c.Problem(strings.TrimSuffix("rule."+problem.Place, "."), "%s", problem.Message)
	}
}

func (s *Service) verify(ctx context.Context, tx bun.IDB, r *models.Resource, spec *Spec, c *resource.Checker) error {
	d, err := s.Datasets.Load(ctx, tx, spec.Dataset)
	if err != nil {
		return err
	}
	var before string
	if err := tx.NewRaw(`select dataset from sluice.audience where resource_id = ?`, r.ID).Scan(ctx, &before); err != nil {
		return err
	}
	if before != d.Name {
		c.Problem("dataset", "it has run on %s, whose keys mean nothing here: delete it first, or give this one another name", before)
	}
	fields, err := s.Datasets.Fields(ctx, tx, d)
	if err != nil {
		c.Warn("its rule could not be checked: %s", conceal.Text(ctx, err))
		return s.verifyNames(ctx, tx, spec, nil, c)
	}
	if fields, err = s.Datasets.MarkInexact(ctx, tx, d, fields); err != nil {
		c.Warn("its rule could not be checked against the mapping: %s", conceal.Text(ctx, err))
	}
	timezone, err := s.zoneOf(ctx, tx, spec)
	if err != nil {
		return err
	}
	clock, err := clockAt(time.Now(), timezone)
	if err != nil {
		return err
	}
	tree, values, err := s.previewRule(ctx, tx, spec)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name].Null { // as the query of a table that is still empty gives
			err = fmt.Errorf("parameter/%s is NULL now", name)
		}
	}
	if err != nil {
		c.Warn("its rule could not be checked: %s", conceal.Text(ctx, err))
	} else {
		_, problems := rule.Resolve(tree, fields, clock)
		reportRule(c, problems)
		for _, doubt := range rule.Warnings(tree, fields, clock) {
			c.Warn("%s", rule.Problems{doubt})
		}
	}
	return s.verifyNames(ctx, tx, spec, dataset.Recorded(fields), c)
}

// verifyNames refuses a step whose body or statement names a value that no member would have. recorded lists the fields of
// a record, and is nil if they are not known.
func (s *Service) verifyNames(ctx context.Context, tx bun.IDB, spec *Spec, recorded []string, c *resource.Checker) error {
	for _, list := range spec.lists() {
		for i, step := range list.steps {
			resolved, err := s.resolve(ctx, tx, list.event, step)
			if err != nil {
				return err
			}
			configured, err := s.Actions.Configure(resolved.Spec, nil)
			if err != nil {
				continue // a destination of a user's action, which this binary lacks
			}
			var ext map[string]json.RawMessage
			if err := json.Unmarshal(resolved.Ext, &ext); err != nil {
				return err
			}
			place := fmt.Sprintf("%s[%d]", list.field, i)
			if step.Destination == "" { // a Destination verifies its own
				if err := configured.Verify(ctx, tx, c, place+"."); err != nil {
					return err
				}
			}
			for _, name := range configured.NamesIn("ext") {
				if ext[name] == nil {
					c.Problem(place+".ext", "%s names ext.%s: give the step ext: {%[2]s: VALUE}", resolved.Label, name)
				}
			}
			for _, name := range configured.NamesIn("record") {
				if recorded != nil && !slices.Contains(recorded, name) {
					c.Problem(place, "%s names record.%s, and a record has only %s", resolved.Label, name, strings.Join(recorded, ", "))
				}
			}
		}
	}
	return nil
}
