package parameter

import (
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

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// previewTimeout bounds the queries while somebody waits for them. In a run, the task's timeout applies instead.
const previewTimeout = 10 * time.Second

// Service runs parameters' queries.
type Service struct {
	DB          *bun.DB
	Connections *connection.Service
}

// Read returns all the values of a set, and records them with the task's run. It uses the task's checkpoint.
func (s *Service) Read(ctx context.Context, task worker.Task, set Set) (placeholder.Values, error) {
	if len(set.Queries) == 0 {
		return set.Values, nil
	}
	var kept Checkpoint
	if err := task.Resume(&kept); err != nil || kept.Values != nil {
		return kept.Values, err
	}
	values, err := s.query(ctx, s.DB, set)
	if err != nil {
		return nil, err
	}
	return values, task.Checkpoint(ctx, Checkpoint{values}, func(ctx context.Context, tx worker.Tx) error {
		_, err := tx.ExecContext(ctx, `update sluice.run set params = ? where id = (select run_id from sluice.task where id = ?)`, string(values.Plain()), task.ID())
		return err
	})
}

// Checkpoint is the checkpoint that Read writes. A task with more to checkpoint embeds it.
type Checkpoint struct {
	Values placeholder.Values `json:"params,omitempty"`
}

// Preview returns the values that a run would have if it started now. It looks Connections up in resources.
func (s *Service) Preview(ctx context.Context, resources bun.IDB, set Set) (placeholder.Values, error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	return s.query(ctx, resources, set)
}

func (s *Service) query(ctx context.Context, resources bun.IDB, set Set) (placeholder.Values, error) {
	values := placeholder.Values{}
	maps.Copy(values, set.Values)
	for _, name := range slices.Sorted(maps.Keys(set.Queries)) {
		var err error
		if values[name], err = s.queryOne(ctx, resources, set.Queries[name], set); err != nil {
			return nil, fmt.Errorf("parameter/%s: %w", name, err)
		}
	}
	return values, nil
}

var errNotOneValue = errors.New("its query must give one row of one column")

func (s *Service) queryOne(ctx context.Context, resources bun.IDB, spec Spec, set Set) (value placeholder.Value, err error) {
	database, err := s.Connections.DatabaseForRun(ctx, resources, spec.Connection, spec.Query)
	if err != nil {
		return value, err
	}
	query, err := spec.statement(database.Dialect())
	zone, zoneErr := set.Zone.Load()
	if err = errors.Join(err, zoneErr); err != nil {
		return value, fault.Invalid.New("%w", err)
	}
	err = connection.Granting(ctx, database, func() (err error) {
		value, err = spec.read(ctx, database, query, zone, set.Values)
		return err
	})
	return value, err
}

// read runs the parameter's query in a transaction of its own.
func (s Spec) read(
	ctx context.Context, database connection.Database, query statement.Statement, zone *time.Location, values placeholder.Values,
) (value placeholder.Value, err error) {
	session, err := database.Begin(ctx, connection.Transaction{Zone: zone, ReadOnly: true, Statements: []statement.Statement{query}})
	if err != nil {
		return value, err
	}
	defer session.End(ctx)
	found := false
	_, err = session.Run(ctx, query, connection.Args(query, values), func(row connection.Row) (err error) {
		if found {
			return fault.Invalid.New("%w, and gave several rows", errNotOneValue)
		}
		found = true
		if value, err = s.cell(row); err != nil {
			return fault.Invalid.New("%w", err)
		}
		return nil
	})
	if err == nil && !found {
		err = fault.Invalid.New("%w, and gave no row", errNotOneValue)
	}
	return value, connection.MarkPermanent(err)
}

func (s Spec) cell(row connection.Row) (placeholder.Value, error) {
	if len(row.Cells) != 1 {
		return placeholder.Value{}, fmt.Errorf("%w, and gave %d columns", errNotOneValue, len(row.Cells))
	}
	of, text := cmp.Or(s.Type, row.Columns[0].Type), string(row.Cells[0])
	switch {
	case row.Cells[0] == nil:
		return placeholder.Value{Type: of, Null: true}, nil
	case !row.Columns[0].Timed:
	case of == placeholder.Date:
		text = text[:min(len(text), len(time.DateOnly))]
	default:
		if t, err := time.Parse("2006-01-02 15:04:05Z07", text); err == nil { // an offset of whole hours, which only PostgreSQL writes so
			text = t.Format(time.RFC3339Nano)
		}
	}
	return of.Parse(text)
}

// FillTask is the type of the task that reads the parameters of a user's task, and then spawns that task.
const FillTask = worker.Type[FillArgs](handlers.ParameterRead)

// FillArgs describes a task whose arguments still hold placeholders.
type FillArgs struct {
	Set     Set             `json:"params"`
	Type    string          `json:"type"`
	Args    json.RawMessage `json:"args"`
	Summary string          `json:"summary"`
}

// Request returns the request for the task itself if every value is known, and otherwise for a FillTask.
func (f FillArgs) Request() worker.Request {
	if len(f.Set.Queries) > 0 {
		return FillTask.Request(f, worker.WithSummary(f.Summary))
	}
	return worker.Request{Type: f.Type, Args: f.Set.Values.Fill(f.Args), Summary: f.Summary}
}

// Fill reads the values, and spawns the task.
func (s *Service) Fill(ctx context.Context, task worker.Task, f FillArgs) error {
	values, err := s.Read(ctx, task, f.Set)
	if err != nil {
		return err
	}
	f.Set = Set{Values: values}
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		tx.Spawn(f.Request())
		return nil
	})
}

// Set holds the parameters of a run, as they were defined when it started.
type Set struct {
	Values  placeholder.Values `json:"values,omitempty"`
	Queries map[string]Spec    `json:"queries,omitempty"`
	Zone    zone.Name          `json:"zone,omitempty"`
}

// Gather loads the named parameters for a run that is about to start.
func Gather(ctx context.Context, db bun.IDB, names []string, options resource.RunOptions) (Set, error) {
	set := Set{Values: placeholder.Values{}, Queries: map[string]Spec{}, Zone: options.Zone}
	overrides, err := Overrides(ctx, db, options.Params)
	if err != nil {
		return set, err
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		// An unused override is allowed in a flow's member, since it may be meant for another member. It is allowed in a retry too, since it
		// was given for an earlier version of the resource.
		if !slices.Contains(names, name) && options.Trigger != models.Member && !options.Retry {
			return set, fault.Usage.New("it does not use the parameter %s", name)
		}
	}
	dated := false
	for _, name := range names {
		if value, overridden := overrides[name]; overridden {
			set.Values[name] = value
		} else if name == placeholder.RunDate {
			dated = true
		} else if err := set.add(ctx, db, name); err != nil {
			return set, err
		}
		dated = dated || placeholder.In(set.Queries[name].Query)
	}
	location, err := options.Zone.Load()
	if dated && err == nil {
		set.Values[placeholder.RunDate] = placeholder.Value{Type: placeholder.Date, Text: string(timing.DateOf(options.Fired.In(location)))}
	}
	return set, err
}

func (s Set) add(ctx context.Context, db bun.IDB, name string) error {
	spec, err := resource.Load[Spec](ctx, db, placeholder.KindName, name)
	switch {
	case err != nil:
	case spec.Query != "":
		s.Queries[name] = *spec
	default:
		s.Values[name], err = spec.static()
	}
	return err
}

// Overrides parses the values that a user gave for one run, each as its parameter's type.
func Overrides(ctx context.Context, db bun.IDB, given map[string]string) (placeholder.Values, error) {
	values := placeholder.Values{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		spec, err := resource.Load[Spec](ctx, db, placeholder.KindName, name)
		if fault.KindOf(err) == fault.NotFound {
			return nil, fault.Usage.New("there is no parameter named %q: `sluice get parameters` lists them", name)
		} else if err != nil {
			return nil, err
		}
		if values[strings.ToLower(name)], err = spec.Type.Parse(given[name]); err != nil {
			return nil, fault.Usage.New("the parameter %s: %w", name, err)
		}
	}
	return values, nil
}
