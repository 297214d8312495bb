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

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/action"
	"github.com/sluice/sluice/internal/dataset"
	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/rule"
	"github.com/sluice/sluice/internal/tag"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const maxSteps = 50

// Kind is the kind Audience.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Operator, Takes: resource.DryRun | resource.Params,
		Check: s.check, Verify: s.verify, Saved: saved, Deleted: deleted, Start: s.start, Trace: s.trace,
	}
}

func (s *Service) check(spec *Spec, c *resource.Checker) {
	if spec.Dataset == "" {
		c.Problem("dataset", "it is required: jobs, companies, or the name of a Dataset")
	} else if !dataset.Builtin(spec.Dataset) {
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
	d, err := dataset.Load(ctx, tx, spec.Dataset)
	if err != nil {
		return err
	}
	var before string
	if err := tx.NewRaw(`select dataset from audience where resource_id = ?`, r.ID).Scan(ctx, &before); err != nil {
		return err
	}
	if before != d.Name {
		c.Problem("dataset", "it has run on %s, whose keys mean nothing here: delete it first, or give this one another name", before)
	}
	fields, err := s.Datasets.Fields(ctx, tx, d)
	if err != nil {
		c.Warn("its rule could not be checked: %s", err)
		return s.verifyNames(ctx, tx, spec, nil, c)
	}
	if fields, err = s.Datasets.MarkInexact(ctx, tx, d, fields); err != nil {
		c.Warn("its rule could not be checked against the mapping: %s", err)
	}
	clock, err := clockAt(time.Now(), s.zoneOf(spec))
	if err != nil {
		return err
	}
	tree, values, err := s.peek(ctx, tx, spec)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name].Null { // as the query of a table that is still empty gives
			err = fmt.Errorf("parameter/%s is NULL now", name)
		}
	}
	if err != nil {
		c.Warn("its rule could not be checked: %s", err)
	} else {
		_, problems := rule.Resolve(tree, fields, clock)
		reportRule(c, problems)
		for _, doubt := range rule.Doubts(tree, fields, clock) {
			c.Warn("%s", rule.Problems{doubt})
		}
	}
	return s.verifyNames(ctx, tx, spec, d.Recorded(fields), c)
}

// saved changes the dataset only of an audience that has done nothing on the last one, and is not about to.
func saved(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec) error {
	_, err := tx.ExecContext(ctx, `
		insert into audience as old (resource_id, name, dataset) select ?0, ?1, ?2
		where not exists (select from audience where resource_id = ?0 and dataset = ?2)
		on conflict (resource_id) do update set dataset = excluded.dataset
		where old.applied_id is null and not exists (select from selection where audience_id = old.id and state in ('held', 'approved'))
			and not exists (select from run where lane = ?3 and end_datetime is null and not cancel_requested)`,
		r.ID, r.Name, strings.ToLower(spec.Dataset), r.Key)
	return err
}

// deleted calls nobody: it cancels what is under way, forgets the members, and removes the audience's tags.
func deleted(ctx context.Context, tx *engine.Tx, r *models.Resource) error {
	audience := &models.Audience{}
	if err := tx.NewSelect().Model(audience).Where("resource_id = ?", r.ID).Scan(ctx); err != nil {
		return err
	}
	if err := lockOut(ctx, tx, audience.ID); err != nil {
		return err
	}
	var open []string
	if err := tx.NewRaw(`select id from run where resource = ? and end_datetime is null`, r.Ref()).Scan(ctx, &open); err != nil {
		return err
	}
	for _, run := range open {
		if _, err := tx.CancelRun(ctx, run); err != nil {
			return err
		}
	}
	if err := outdate(ctx, tx, audience.ID); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `
		delete from member where audience_id = ?0;
		update delivery set due = false, status = 'dropped' where audience_id = ?0 and due;
		update audience set applied_id = null where id = ?0`, audience.ID)
	if err != nil {
		return err
	}
	return tx.Pgx(func(conn *pgx.Conn) error {
		return tag.Giver{Audience: audience.Name, Dataset: audience.Dataset}.TakeAll(ctx, conn)
	})
}

func (s *Service) start(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
	snapshot, err := s.takeSnapshot(ctx, tx, r, spec, options)
	return engine.RunRequest{Params: snapshot.Params.Values.Plain(), Tasks: []worker.Request{SelectTask.Request(snapshot, worker.WithSummary(r.Name))}}, err
}
