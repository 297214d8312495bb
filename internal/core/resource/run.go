package resource

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// Option is a set of the RunOptions that only some kinds take.
type Option int

// The options.
const (
	Days Option = 1 << iota // From, To and Force
	DryRun
	Params
	// Members marks a kind that only starts other runs. Its window applies to those runs, and not to its own task.
	Members
	// Continuous marks a kind whose schedule may be continuous.
	Continuous
)

// RunOptions are what may differ from one run of a resource to the next. A run stores them for its retries.
type RunOptions struct {
	From  timing.Date `json:"from,omitempty"`
	To    timing.Date `json:"to,omitempty"`
	Force bool        `json:"force,omitempty"`
	// DryRun finds what the run would do, and does none of it.
	DryRun bool `json:"dry_run,omitempty"`
	// Params override parameters, by name.
	Params map[string]string `json:"params,omitempty"`

	// Resync names the tables that a pipeline is to copy anew, and Replay has it only offer its rejected rows again.
	Resync []string `json:"resync,omitempty"`
	Replay bool     `json:"replay,omitempty"`

	// Trigger is, in a retry, that of the first try.
	Trigger models.Trigger `json:"trigger"`
	// Retry says that these are the options of an earlier run, whose resource may have changed since.
	Retry bool `json:"-"`
	// Fired is the run's logical time, which for a scheduled run is its fire time.
	Fired   time.Time `json:"fired"`
	CauseID string    `json:"-"`
	// ByAdmin says that an admin has started it by hand. A retry keeps it only if an admin retries too.
	ByAdmin bool `json:"by_admin,omitempty"`
	// Setting is the setting of the flow that starts the run. A kind's Start is given the run's own instead.
	Setting
}

// Setting is what a run takes from its schedule and its policy. A flow's members inherit what they do not set.
type Setting struct {
	Zone   zone.Name    `json:"zone,omitempty"`
	Window timing.Hours `json:"window,omitempty"`
	Policy Policy       `json:"policy,omitzero"`
}

func (r *Runnable) setting(outer Setting) Setting {
	own := Setting{outer.Zone, outer.Window, r.Policy.withDefaults(outer.Policy)}
	if r.Schedule != nil {
		own.Zone, own.Window = r.Schedule.Timezone, cmp.Or(r.Schedule.Window.In(r.Schedule.Timezone), own.Window)
	}
	return own
}

// Apply sets the policy and the window on a run's first tasks, whose descendants inherit them.
func (s Setting) Apply(request *engine.RunRequest) {
	p := s.Policy
	request.TaskSettings = engine.TaskSettings{Label: p.Workers, LogLevel: p.LogLevel.Value(), Window: s.Window}
	for i := range request.Tasks {
		task := &request.Tasks[i]
		task.Timeout, task.Priority, task.Retry = p.Timeout.Value(), p.priority(), new(p.Retries())
	}
}

// Run starts a run of the resource named kind/name, now.
func (s *Store) Run(ctx context.Context, actor access.Actor, ref string, options RunOptions) (*models.Run, error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	options.Trigger, options.Fired, options.ByAdmin = models.Manual, time.Now(), actor.Role >= access.Admin
	var run *models.Run
	err := s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		resource, err := s.Find(ctx, tx, ref)
		if err != nil {
			return err
		}
		if run, err = s.Start(ctx, tx, actor.Name, resource, options); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "run.start", run.ID)
	})
	return run, err
}

// Start starts a run in the caller's transaction. Its tasks carry all that they need of the spec, so the run keeps
// this version whatever is applied later.
func (s *Store) Start(ctx context.Context, tx *engine.Tx, actor string, resource *models.Resource, options RunOptions) (*models.Run, error) {
	b, err := s.bind(resource)
	if err != nil {
		return nil, err
	}
	if options.Fired, err = b.fireTime(ctx, tx, resource, options); err != nil {
		return nil, err
	}
	p, err := s.prepare(ctx, tx, resource, b, options)
	if err != nil {
		return nil, err
	}
	p.request.Actor = actor
	return tx.StartRun(ctx, p.request)
}

// prepared is a run that lacks only its actor.
type prepared struct {
	request engine.RunRequest
	record  startRecord
}

func (s *Store) prepare(ctx context.Context, tx *engine.Tx, resource *models.Resource, b boundSpec, options RunOptions) (*prepared, error) {
	switch {
	case b.start == nil:
		return nil, fault.Invalid.New("%s is not something that runs", resource.Ref())
	case options.DryRun && b.takes&DryRun == 0:
		return nil, fault.Usage.New("%s has no dry run", resource.Ref())
	case (options.From != "" || options.To != "" || options.Force) && b.takes&Days == 0:
		return nil, fault.Usage.New("--from, --to and --force are for plans, not for %s", resource.Ref())
	case len(options.Params) > 0 && b.takes&Params == 0:
		return nil, fault.Usage.New("%s takes no parameters", resource.Ref())
	}
	timezone, err := installation.Timezone(ctx, tx, s.Timezone)
	if err != nil {
		return nil, err
	}
	options.Zone = cmp.Or(options.Zone, timezone) // recorded, so that a retry has the same day in every process
	record := startRecord{Options: options}
	if options.Setting = b.runnable().setting(options.Setting); options.DryRun {
		options.Window = "" // it calls nobody
	}
	request, err := b.start(ctx, tx, resource, options)
	if err != nil {
		return nil, err
	}
	request.Resource, request.ResourceVersion = resource.Ref(), resource.Version
	request.Trigger, request.Fired, request.DryRun = options.Trigger, options.Fired, options.DryRun
	if request.CauseID, request.Lane = options.CauseID, cmp.Or(request.Lane, resource.Key); options.DryRun {
		request.Lane = "" // it changes nothing, and need not wait
	}
	if b.takes&Members != 0 {
		options.Window = ""
	}
	options.Apply(&request)
	record.Policy = options.Policy
	if record.Digest, err = digestOf(request); err != nil {
		return nil, err
	}
	request.StartedWith, err = json.Marshal(record)
	return &prepared{request, record}, err
}
