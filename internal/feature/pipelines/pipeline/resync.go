package pipeline

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// StartResync starts a run that copies some tables anew, named as in the source or in the target, or all of them.
func (s *Service) StartResync(ctx context.Context, actor access.Actor, name string, tables []string) (*models.Run, error) {
	return s.startRun(ctx, actor, name, "pipeline.resync", func(spec *Spec) (options resource.RunOptions, err error) {
		options.Resync, err = spec.targetsNamed(tables)
		return options, err
	})
}

func (s *Spec) targetsNamed(names []string) (targets []string, err error) {
	var all []string
	for _, t := range s.Tables {
		all = append(all, s.targetOf(t))
	}
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		i := slices.Index(all, name)
		if i < 0 {
			i = slices.IndexFunc(s.Tables, func(t Table) bool { return slices.Contains(t.From, name) })
		}
		if i < 0 {
			return nil, fault.NotFound.New("the pipeline has no table %s: it has %s", name, strings.Join(all, ", "))
		}
		targets = append(targets, all[i])
	}
	return targets, nil
}

func (s *Service) startRun(ctx context.Context, actor access.Actor, name, action string, choose func(*Spec) (resource.RunOptions, error)) (run *models.Run, err error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		r, err := s.Resources.Find(ctx, tx, refOf(name))
		if err != nil {
			return err
		}
		spec, err := specOf(r)
		if err != nil {
			return err
		}
		options, err := choose(&spec)
		if err != nil {
			return err
		}
		options.Trigger, options.Fired = models.Manual, time.Now()
		if run, err = s.Resources.Start(ctx, tx, actor.Name, r, options); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, action, r.Ref())
	})
	return run, err
}
