// Package script has the kind Script: SQL statements that run as a task, in one transaction on a separate connection.
//
// That transaction cannot commit together with the task's, so the task writes a checkpoint just before anything may commit. An attempt that
// finds such a checkpoint asks PostgreSQL whether the transaction committed. MySQL cannot tell, so there the attempt fails. A script therefore
// never takes effect twice, whatever crashes.
package script

import (
	"context"
	"encoding/json"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// KindName is the name of the kind Script.
const KindName = "Script"

// Task is the type of a script's only task.
const Task = worker.Type[Args](handlers.ScriptRun)

// Spec is the spec of a Script.
type Spec struct {
	// Connection is left out for Sluice's own database.
	Connection string `json:"connection,omitempty"`
	SQL        string `json:"sql"`
	resource.Runnable
}

// Args holds a script as it was when its run started.
type Args struct {
	Connection string        `json:"connection,omitempty"`
	SQL        string        `json:"sql"`
	Params     parameter.Set `json:"params"`
	// RetryErrors is set if the policy asks for retries. An error that the script itself raises is then retried too.
	RetryErrors bool `json:"insist,omitempty"`
	DryRun      bool `json:"dry_run,omitempty"`
}

// Kind is the kind Script.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Admin, Takes: resource.Params | resource.DryRun, Check: check, Verify: verify, Start: start, Resume: resume,
		Trace: func(_ *models.Resource, spec *Spec) resource.Trace {
			return resource.Trace{SQL: []resource.SQL{{Connection: spec.Connection, Text: spec.SQL, Script: true}}}
		},
	}
}

func check(spec *Spec, c *resource.Checker) {
	if spec.Connection != "" {
		c.Refers("connection", connection.KindName, spec.Connection)
	}
	switch names, err := connection.Parser(spec.names).Check(spec.Connection); {
	case secret.Text(spec.SQL).Refers():
		c.Problem("sql", "%s", connection.ErrSecretInSQL)
	case err != nil:
		c.Problem("sql", "%s", err)
	default:
		for _, name := range names {
			if name != placeholder.RunDate {
				c.Refers("sql", placeholder.KindName, name)
			}
		}
	}
}

func verify(ctx context.Context, tx bun.IDB, _ *models.Resource, spec *Spec, c *resource.Checker) error {
	_, err := connection.Parser(spec.names).Verify(ctx, tx, spec.Connection, c, "connection", "sql")
	return err
}

func (spec *Spec) names(dialect statement.Dialect) (names []string, err error) {
	statements, err := dialect.Script(spec.SQL)
	seen := map[string]bool{}
	for _, s := range statements {
		for _, name := range s.Names {
			if !seen[name] {
				names, seen[name] = append(names, name), true
			}
		}
	}
	return names, err
}

func start(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
	dialect, err := connection.DialectOf(ctx, tx, spec.Connection)
	if err != nil {
		return engine.RunRequest{}, err
	}
	names, err := spec.names(dialect)
	if err != nil {
		return engine.RunRequest{}, err
	}
	set, err := parameter.Gather(ctx, tx, names, options)
	args := Args{spec.Connection, spec.SQL, set, options.Policy.Retry != nil, options.DryRun}
	return engine.RunRequest{Params: set.Values.Plain(), Tasks: []worker.Request{Task.Request(args, worker.WithSummary(r.Name))}}, err
}

// resume lets the retry of a changed script start from the beginning, unless the earlier version may have committed.
func resume(_ context.Context, _ bun.IDB, r *models.Resource, _ *Spec, tasks []models.Task) (_ resource.Resumption, err error) {
	var last progress
	if checkpoint := tasks[0].Checkpoint; checkpoint != nil {
		err = json.Unmarshal(checkpoint, &last)
	}
	if err == nil && last.Committing != nil {
		err = fault.Conflict.New("%s has changed since this run, which may have committed all or a part of it: "+
			"look what took effect before you start another with `sluice run %[1]s`", r.Ref())
	}
	return resource.Resumption{}, err
}
