// Package script has the kind Script: statements that run as a task, in one transaction on another connection.
//
// That transaction cannot commit together with the task's. So the task checkpoints its id just before the commit, and
// an attempt that finds one asks the server what became of it. A script thus takes effect once, whatever crashes.
package script

import (
	"context"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/parameter"
	"github.com/sluice/sluice/internal/placeholder"
	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/secret"
	"github.com/sluice/sluice/internal/statement"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// KindName is that of the kind Script.
const KindName = "Script"

// Task is the type of a script's only task.
const Task = worker.Type[Args](models.ScriptRun)

// Spec is the spec of a Script.
type Spec struct {
	// Connection is left out for Sluice's own database.
	Connection string `json:"connection,omitempty"`
	SQL        string `json:"sql"`
	resource.Runnable
}

// Args are a script as its run started with it.
type Args struct {
	Connection string        `json:"connection,omitempty"`
	SQL        string        `json:"sql"`
	Params     parameter.Set `json:"params"`
	// Insist is set where the policy asks for retries: then an error that the script raises is tried again too.
	Insist bool `json:"insist,omitempty"`
	DryRun bool `json:"dry_run,omitempty"`
}

// Kind is the kind Script.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{Name: KindName, Writer: access.Admin, Takes: resource.Params | resource.DryRun, Check: check, Start: start}
}

func check(spec *Spec, c *resource.Checker) {
	if spec.Connection != "" {
		c.Refers("connection", connection.KindName, spec.Connection)
	}
	switch statements, err := statement.Script(spec.SQL); {
	case secret.Text(spec.SQL).Refers():
		c.Problem("sql", "%s", connection.ErrSecretInSQL)
	case err != nil:
		c.Problem("sql", "%s", err)
	default:
		for _, name := range namesIn(statements) {
			if name != placeholder.RunDate {
				c.Refers("sql", placeholder.KindName, name)
			}
		}
	}
}

func namesIn(statements []statement.Statement) (names []string) {
	seen := map[string]bool{}
	for _, s := range statements {
		for _, name := range s.Names {
			if !seen[name] {
				names, seen[name] = append(names, name), true
			}
		}
	}
	return names
}

func start(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
	statements, err := statement.Script(spec.SQL)
	if err != nil {
		return engine.RunRequest{}, err
	}
	set, err := parameter.Gather(ctx, tx, namesIn(statements), options)
	args := Args{spec.Connection, spec.SQL, set, options.Policy.Retry != nil, options.DryRun}
	return engine.RunRequest{Params: set.Values.Plain(), Tasks: []worker.Request{Task.Request(args, worker.WithSummary(r.Name))}}, err
}
