package runs

import (
	"context"
	"encoding/json"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/parameter"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Spec is the spec of a Task.
type Spec struct {
	Type string          `json:"type"`
	Args json.RawMessage `json:"args,omitempty"`
	resource.Runnable
}

// Kind is the kind Task: one of a user's own tasks, under a name and on a schedule.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: "Task", Writer: access.Operator, Takes: resource.Params, Resume: resume,
		Check: func(spec *Spec, c *resource.Checker) {
			if err := s.CheckType(spec.Type); err != nil {
				c.Problem("type", "%s", err)
			}
			if secret.Text(spec.Args).Refers() {
				c.Problem("args", "a secret is not filled in here: have the handler read its SLUICE_SECRET_ variable")
			}
			c.Binds("args", string(spec.Args))
		},
		Start: func(ctx context.Context, tx *engine.Tx, task *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
			set, err := parameter.Gather(ctx, tx, placeholder.Names(string(spec.Args)), options)
			filling := parameter.Filling{Set: set, Type: spec.Type, Args: spec.Args, Summary: task.Name}
			return engine.RunRequest{Params: set.Values.Plain(), Tasks: []worker.Request{filling.Request()}}, err
		},
	}
}
