package resource

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// startRecord is what a run keeps of how it was started, for its retries.
type startRecord struct {
	// Options are those that the run was given, with the setting of its flow and not its own.
	Options RunOptions `json:"options"`
	// Digest is of the first task's type and arguments. Those hold all that the run takes from its resource and from
	// the resources that it refers to, so the same digest means the same work.
	Digest string `json:"digest"`
	// Policy is the policy that its tasks got.
	Policy Policy `json:"policy,omitzero"`
}

func digestOf(request engine.RunRequest) (string, error) {
	digest := sha256.New()
	for _, task := range request.Tasks {
		args, err := json.Marshal(task.Args)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(digest, "%s %s", task.Type, args)
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// Resumption says how a retry goes on when the resource has changed. The zero value starts the resource anew.
type Resumption struct {
	// Copy retries the tasks as they are, since they do not depend on the change.
	Copy bool
	// Checkpoint is where the new run's first task starts from.
	Checkpoint json.RawMessage
}

// retry is a retry that has been worked out and not yet started.
type retry struct {
	Resumption
	*prepared
	// before is the policy that the tasks had.
	before Policy
}

// Retry starts a run that retries tasks of an ended run, with the resource as it is now and with the fire time and the
// options of that run. If the work is the same, the tasks are copied and go on from their checkpoints. Otherwise a new first
// task replaces them, as far as the kind allows. Tasks that are no resource's are always copied.
func (s *Store) Retry(ctx context.Context, tx *engine.Tx, actor access.Actor, run *models.Run, taskIDs []string) (*models.Run, error) {
	record, err := startRecordOf(ctx, tx, actor, run)
	if err != nil {
		return nil, err
	}
	return s.retry(ctx, tx, run, record, taskIDs, engine.RunRequest{Trigger: models.Retry, Actor: actor.Name, CauseID: run.ID})
}

// RetryAsMember is Retry for the flow that gives these options, whose member the new run is.
func (s *Store) RetryAsMember(ctx context.Context, tx *engine.Tx, actor string, run *models.Run, taskIDs []string, options RunOptions) (*models.Run, error) {
	record, err := startRecordOf(ctx, tx, access.Actor{Name: actor}, run)
	if err != nil {
		return nil, err
	}
	if record != nil {
		record.Options.Setting = options.Setting
	}
	return s.retry(ctx, tx, run, record, taskIDs, engine.RunRequest{Trigger: options.Trigger, Actor: actor, CauseID: options.CauseID})
}

// retry takes the trigger, the actor and the cause from by.
func (s *Store) retry(ctx context.Context, tx *engine.Tx, run *models.Run, record *startRecord, taskIDs []string, by engine.RunRequest) (*models.Run, error) {
	if record == nil {
		by.Resource, by.ResourceVersion, by.Lane = run.Resource, run.ResourceVersion, run.Lane
		by.Fired, by.DryRun, by.Params = run.Fired, run.DryRun, run.Params
		return tx.Retry(ctx, by, taskIDs)
	}
	tasks, err := tx.Retryable(ctx, taskIDs)
	if err != nil {
		return nil, err
	}
	r, err := s.planRetry(ctx, tx, run, record, tasks)
	if err != nil {
		return nil, err
	}
	r.request.Trigger, r.request.Actor, r.request.CauseID = by.Trigger, by.Actor, by.CauseID
	if !r.Copy {
		return tx.RetryAsOneTask(ctx, r.request, tasks, r.Checkpoint)
	}
	r.request.Params = run.Params // with the answers of queries, which the copies have in their checkpoints
	for i := range tasks {
		r.updatePolicy(&tasks[i])
	}
	return tx.RetryAsCopies(ctx, r.request, tasks)
}

// RestartRepeats reports whether a new run of a resource might repeat work that has taken effect in the run of these
// failed tasks. Only a retry can then go on safely.
func (s *Store) RestartRepeats(ctx context.Context, tx *engine.Tx, resource *models.Resource, tasks []models.Task) (bool, error) {
	b, err := s.bind(resource)
	if err != nil || b.resume == nil {
		return false, err
	}
	resumption, err := b.resume(ctx, tx, resource, tasks)
	if fault.KindOf(err) == fault.Conflict {
		return true, nil
	}
	return resumption.Copy, err
}

// Outdated reports whether a retry would replace a task of the run, because the resource has changed since.
func (s *Store) Outdated(ctx context.Context, tx *engine.Tx, actor access.Actor, run *models.Run, task *models.Task) (bool, error) {
	record, err := startRecordOf(ctx, tx, actor, run)
	if err != nil || record == nil {
		return false, err
	}
	r, err := s.planRetry(ctx, tx, run, record, []models.Task{*task})
	return err == nil && !r.Copy, err
}

// startRecordOf returns a run's record as an actor may use it, or nil for a run that is no resource's. The run that an approval
// starts has the record of the held run.
func startRecordOf(ctx context.Context, tx *engine.Tx, actor access.Actor, run *models.Run) (record *startRecord, err error) {
	encoded := string(run.StartedWith)
	if encoded == "" && run.ResourceVersion != 0 {
		err = tx.NewRaw(`select (select started_with from sluice.run where id = ? and resource = ?)`, run.CauseID, run.Resource).Scan(ctx, &encoded)
	}
	if err != nil || encoded == "" {
		return nil, err
	}
	record = &startRecord{}
	err = json.Unmarshal([]byte(encoded), record)
	record.Options.ByAdmin = record.Options.ByAdmin && actor.Role >= access.Admin
	return record, err
}

func (s *Store) planRetry(ctx context.Context, tx *engine.Tx, run *models.Run, record *startRecord, tasks []models.Task) (r retry, err error) {
	resource, err := s.Find(ctx, tx, run.Resource)
	if fault.KindOf(err) == fault.NotFound {
		return r, fault.Conflict.New("%s has been deleted since: `sluice restore %[1]s` brings it back", run.Resource)
	} else if err != nil {
		return r, err
	}
	b, err := s.bind(resource)
	if err != nil {
		return r, err
	}
	options := record.Options
	options.Retry, r.before = true, record.Policy
	if err := dropDeletedParameters(ctx, tx, options.Params); err != nil {
		return r, err
	}
	if r.prepared, err = s.prepare(ctx, tx, resource, b, options); err != nil {
		return r, err
	}
	if r.Copy = r.record.Digest == record.Digest; r.Copy {
		return r, nil
	}
	if !options.DryRun {
		if err := s.checkOwnTime(ctx, tx, resource, options.Fired); err != nil {
			return r, err
		}
	}
	if b.resume != nil {
		r.Resumption, err = b.resume(ctx, tx, resource, tasks)
	}
	return r, err
}

// dropDeletedParameters removes the values that were given for parameters that are gone, which nothing can use any more.
func dropDeletedParameters(ctx context.Context, tx *engine.Tx, params map[string]string) error {
	for name := range params {
		if _, err := live(ctx, tx, keyOf(placeholder.KindName, name)); fault.KindOf(err) == fault.NotFound {
			delete(params, name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// updatePolicy gives a task what has changed in the policy. It keeps the rest, which its parent may have chosen for it.
func (r retry) updatePolicy(task *models.Task) {
	r.request.ApplyTo(task)
	now := r.record.Policy
	if now.priority() != r.before.priority() {
		task.Priority = now.priority()
	}
	if retries := now.Retries(); retries != r.before.Retries() {
		task.MaxRetries, task.RetryDelayMS = retries.Max, retries.Delay.Milliseconds()
	}
	if now.Timeout != r.before.Timeout && !r.request.Continuous {
		task.TimeoutMS = max(cmp.Or(now.Timeout.Value(), engine.DefaultTimeout).Milliseconds(), 1)
	}
}
