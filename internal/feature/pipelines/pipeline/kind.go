package pipeline

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Kind returns the resource kind Pipeline.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Admin, Takes: resource.Continuous,
		Check: check, Verify: s.verify, Saved: saved, Deleted: deleted, Gone: s.releaseNow, Start: start, Trace: trace,
	}
}

func trace(r *models.Resource, spec *Spec) (t resource.Trace) {
	for _, table := range spec.Tables {
		move := resource.Move{To: []resource.Place{resource.Table(spec.Target, spec.schemaOf(r.Name)+"."+spec.targetOf(table))}}
		for _, from := range table.From {
			move.From = append(move.From, resource.Table(spec.Source, from))
		}
		if table.Query != "" {
			t.SQL = append(t.SQL, resource.SQL{Connection: spec.Source, Text: table.Query, Script: true, Move: move})
		} else {
			t.Moves = append(t.Moves, move)
		}
	}
	return t
}

func (s *Service) verify(ctx context.Context, tx bun.IDB, r *models.Resource, spec *Spec, c *resource.Checker) error {
	_, sourceErr := connection.Find(ctx, tx, spec.Source, s.drivers()...)
	var targetErr error
	if spec.Target != "" {
		_, targetErr = connection.Find(ctx, tx, spec.Target, connection.Postgres)
	}
	for field, err := range map[string]error{"source": sourceErr, "target": targetErr} {
		if err != nil && fault.Transient(err) {
			return err
		} else if err != nil {
			c.Problem(field, "%s", err)
		}
	}
	schema := spec.schemaOf(r.Name)
	switch problem := nameProblem(schema); {
	case problem != "":
		c.Problem("schema", "%s", problem)
	case strings.HasPrefix(schema, "pg_") || schema == "information_schema":
		c.Problem("schema", "%s is PostgreSQL's own: choose another", schema)
	case spec.Target == "" && schema == connection.Workspace: // a trigger there would run with Sluice's rights
		c.Problem("schema", "%s belongs to scripts: choose another", schema)
	}
	if spec.Target != "" {
		return nil
	}
	var (
		searched bool
		own      []string
	)
	// A table in any schema on the search path could hide a record table.
	err := tx.NewRaw(`select ?0 = any (current_schemas(false)), array(
		select name from sluice.record_table where placed and (?0 = current_user or ?0 = any (current_schemas(false))))`, schema).
		Scan(ctx, &searched, pgdialect.Array(&own))
	if schema == migrations.Schema {
		if own = migrations.Tables(); err == nil && !searched {
			c.Problem("schema", "%s holds Sluice's own tables: choose another", schema)
		}
	}
	for i, t := range spec.Tables {
		if to := spec.targetOf(t); slices.Contains(own, to) {
			c.Problem(fmt.Sprintf("tables[%d].to", i), "%s is one of Sluice's own tables: choose another name, or another schema", to)
		}
	}
	return err
}

var notInSlot = regexp.MustCompile(`[^a-z0-9]+`)

func saved(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec) error {
	route := Route{
		ID: models.NewID(), ResourceID: r.ID, Source: strings.ToLower(spec.Source), Target: strings.ToLower(spec.Target), Schema: spec.schemaOf(r.Name),
	}
	if name := notInSlot.ReplaceAllString(strings.ToLower(r.Name), "_"); spec.logged() {
		route.Slot = fmt.Sprintf("sluice_%.30s_%s", name, route.ID)
	}
	old, err := routeOf(ctx, tx, r)
	if err == nil && old.Source == route.Source && old.Target == route.Target && old.Schema == route.Schema && (old.Slot == "") == (route.Slot == "") {
		return nil
	}
	if err == nil {
		err = deleted(ctx, tx, r)
	}
	if err != nil && !errors.Is(err, errNoRoute) {
		return err
	}
	_, err = tx.NewInsert().Model(&route).Exec(ctx)
	return err
}

var errNoRoute = fault.Conflict.New("the pipeline has been deleted, or given another source, target or schema, since this run was started")

func routeOf(ctx context.Context, db bun.IDB, r *models.Resource) (Route, error) {
	var found []Route
	if err := db.NewSelect().Model(&found).Where("resource_id = ? and not retired", r.ID).Scan(ctx); err != nil {
		return Route{}, err
	}
	if len(found) == 0 {
		return Route{}, errNoRoute
	}
	return found[0], nil
}

func start(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
	route, err := routeOf(ctx, tx, r)
	// A flow's member is never continuous, since the flow would wait for ever.
	continuous := spec.continuous() && !spec.Schedule.IsPaused() && options.Resync == nil && !options.Replay && options.Trigger != models.Member
	args := Args{route, r.Name, r.Version, *spec, continuous, options.Policy.Rejectable(), options.Resync}
	task := SyncTask
	if options.Replay {
		task = ReplayTask
	}
	return engine.RunRequest{Continuous: continuous, Tasks: []worker.Request{task.Request(args, worker.WithSummary(r.Name))}}, err
}
