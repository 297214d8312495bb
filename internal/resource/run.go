package resource

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/installation"
	"github.com/sluice/sluice/internal/timing"
	"github.com/sluice/sluice/internal/zone"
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
	// Members marks a kind that only starts other runs. Its window is theirs, and does not hold up its own task.
	Members
	// Continuous marks a kind whose schedule may be that.
	Continuous
)

// RunOptions are what may differ from one run of a resource to the next.
type RunOptions struct {
	From, To timing.Date
	Force    bool
	// DryRun finds what the run would do, and does none of it.
	DryRun bool
	// Params override parameters, by name.
	Params map[string]string

	// Resync names the tables that a pipeline is to copy anew, and Replay has it only offer its rejected rows again.
	Resync []string
	Replay bool

	Trigger models.Trigger
	// Fired is the time that the run stands for.
	Fired   time.Time
	CauseID string
	// ByAdmin says that an admin has started it by hand.
	ByAdmin bool `json:"-"`
	// Setting is that of the flow that starts it. A kind's Start is given that of the run itself.
	Setting
}

// Setting is what a run takes from its schedule and its policy, and a flow hands down to members that have none.
type Setting struct {
	Zone   zone.Name    `json:"zone,omitempty"`
	Window timing.Hours `json:"window,omitempty"`
	Policy Policy       `json:"policy,omitzero"`
}

func (r *Runnable) setting(outer Setting, timezone zone.Name) Setting {
	own := Setting{cmp.Or(outer.Zone, timezone), outer.Window, r.Policy.over(outer.Policy)}
	if r.Schedule != nil {
		own.Zone, own.Window = r.Schedule.Timezone, cmp.Or(r.Schedule.Window.In(r.Schedule.Timezone), own.Window)
	}
	return own
}

// Apply sets it on a run's first tasks, whose descendants inherit it.
func (s Setting) Apply(request *engine.RunRequest) {
	p := s.Policy
	request.Terms = engine.Terms{Label: p.Workers, LogLevel: p.LogLevel.Value(), Window: s.Window}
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
	err := s.engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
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
	timezone, err := installation.Timezone(ctx, tx, s.timezone)
	if err != nil {
		return nil, err
	}
	if options.Setting = b.runnable().setting(options.Setting, timezone); options.DryRun {
		options.Window = "" // it calls nobody
	}
	request, err := b.start(ctx, tx, resource, options)
	if err != nil {
		return nil, err
	}
	request.Resource, request.ResourceVersion = resource.Ref(), resource.Version
	request.Trigger, request.Actor, request.Fired, request.DryRun = options.Trigger, actor, options.Fired, options.DryRun
	if request.CauseID, request.Lane = options.CauseID, cmp.Or(request.Lane, resource.Key); options.DryRun {
		request.Lane = "" // it changes nothing, and need not wait
	}
	if b.takes&Members != 0 {
		options.Window = ""
	}
	options.Apply(&request)
	return tx.StartRun(ctx, request)
}
