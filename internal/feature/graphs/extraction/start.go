package extraction

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/webhook"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const (
	triggerTimeout  = 30 * time.Second
	triggerAttempts = 4
	// Start waits up to answerTimeout for the extractor's answer, and checks for it every answerPollInterval.
	answerTimeout, answerPollInterval = 2 * time.Second, 20 * time.Millisecond
	maxExternalIDBytes                = 255
)

// The types of this package's tasks.
const (
	TriggerTask = worker.Type[Start](handlers.ExtractionTrigger)
	TimeoutTask = worker.Type[Start](handlers.ExtractionTimeout)
)

// Start identifies one start of an extraction, and is the argument of its tasks. The tasks of an earlier start do nothing.
type Start struct {
	ID          string `json:"task_id"`
	Number      int    `json:"start"`
	CallbackURL string `json:"callback_url,omitempty"`
}

// awaited reports whether s is still the extraction's current start, and a message from the extractor is expected.
func (s Start) awaited(e *Extraction) bool {
	return e.Starts == s.Number && !e.Deadline.IsZero()
}

// Start enqueues the call to the extractor, and waits briefly for its answer. address is where the caller reached the server.
func (s *Service) Start(ctx context.Context, actor access.Actor, id, address string) (e *Extraction, err error) {
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		if e, err = Find(ctx, tx, actor, access.Operator, id); err != nil {
			return err
		}
		if e, err = Lock(ctx, tx, e.ID); err != nil {
			return err
		}
		return s.start(ctx, tx, actor, e, strings.TrimSuffix(cmp.Or(s.PublicURL, address), "/")+"/api/callback")
	})
	if err != nil {
		return nil, err
	}
	poll := time.NewTicker(answerPollInterval)
	defer poll.Stop()
	for until := time.Now().Add(answerTimeout); err == nil && e.Starting() && (<-poll.C).Before(until); {
		e, err = s.Get(ctx, actor, id)
	}
	return e, err
}

func (s *Service) start(ctx context.Context, tx *engine.Tx, actor access.Actor, e *Extraction, callbackURL string) error {
	if e.Starting() {
		return fault.Conflict.New("the task %s has been started, and waits for the extractor's answer", e.ID)
	}
	if e.Abandoned() {
		if err := discardResults(ctx, tx, actor, e); err != nil {
			return err
		}
	} else if e.Status != Created && e.Status != Failed {
		return fault.Conflict.New("the task %s is %s: only one that is created or failed, or whose results are overdue, can be started", e.ID, e.Status)
	}
	x, err := extractorFor(ctx, tx, actor.Tenant, e.Extractor)
	if err != nil {
		return err
	}
	e.Extractor = x.Name // in its current letter case
	e.Status, e.Error, e.ExternalID, e.Starts, e.Deadline = Created, "", "", e.Starts+1, x.deadline()
	if err := Save(ctx, tx, e); err != nil {
		return err
	}
	summary := worker.WithSummary(AuditTarget(e.ID))
	// The engine allows spare retries, because Trigger must give up first in order to mark the extraction as failed.
	trigger := TriggerTask.Request(Start{e.ID, e.Starts, callbackURL}, summary, worker.WithRetry(worker.Retry{Max: 2 * triggerAttempts}))
	_, err = tx.StartRun(ctx, engine.RunRequest{Resource: "extractor/" + x.Name, Trigger: models.Manual, Actor: actor.Name, Tasks: []worker.Request{trigger}})
	if err == nil {
		err = tx.Enqueue(ctx, "", TimeoutTask.Request(Start{ID: e.ID, Number: e.Starts}, summary, worker.WithDelay(x.timeout())))
	}
	if err != nil {
		return err
	}
	return Audit(ctx, tx, actor, e, "kg_task.start", "extractor/%s", x.Name)
}

// discardResults deletes incomplete results before a new start. No candidates have been made from them.
func discardResults(ctx context.Context, tx bun.IDB, actor access.Actor, e *Extraction) error {
	_, err := tx.ExecContext(ctx, `
		delete from sluice.kg_entity_mention where task_id = ?0; delete from sluice.kg_relation_mention where task_id = ?0; delete from sluice.kg_part where task_id = ?0`, e.ID)
	if err == nil {
		err = Audit(ctx, tx, actor, e, "kg_task.discard", "%d mentions of results that never came whole", e.Mentions)
	}
	e.Mentions, e.Invalid = 0, 0
	return err
}

func (x *extractor) timeout() time.Duration { return cmp.Or(x.Spec.Timeout.Value(), defaultTimeout) }
func (x *extractor) deadline() time.Time    { return time.Now().Add(x.timeout()) }
func (x *extractor) actor() access.Actor    { return access.Actor{Name: "extractor/" + x.Name} }

// triggerBody is the body of the request to an extractor.
type triggerBody struct {
	ID            string          `json:"task_id"`
	CallbackURL   string          `json:"callback_url"`
	EntityCodes   []string        `json:"ext_entity_codes"`
	RelationCodes []string        `json:"ext_relation_codes"`
	Input         json.RawMessage `json:"input"`
}

// answerError is an extractor's bad answer. Its message omits the reply, which may quote a tenant's input, so the engine never stores it.
type answerError struct {
	cause     string
	reply     webhook.Reply
	transient bool
}

func (e *answerError) Error() string { return e.cause }

// Trigger makes one attempt at calling the extractor. Every attempt has the same webhook-id.
func (s *Service) Trigger(ctx context.Context, task worker.Task, start Start) error {
	e := &Extraction{ID: start.ID}
	if err := s.DB.NewSelect().Model(e).WherePK().Scan(ctx); err != nil || !start.awaited(e) {
		return err
	}
	var externalID string
	x, failure := extractorFor(ctx, s.DB, access.Tenant(e.Tenant), e.Extractor)
	if failure == nil {
		err := engine.WaitOn(ctx, "extractor/"+x.Name, func() error {
			externalID, failure = s.call(ctx, x, task.ID(), triggerBody{e.ID, start.CallbackURL, e.EntityCodes, e.RelationCodes, e.Input})
			return nil
		})
		if err != nil {
			return err
		}
	}
	answer, answered := errors.AsType[*answerError](failure)
	if failure != nil && fault.Transient(failure) && (!answered || answer.transient) && engine.Retries(task)+1 < triggerAttempts {
		return failure
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		e, err := Lock(ctx, tx, start.ID)
		if err != nil || !start.awaited(e) {
			return err
		}
		if failure == nil {
			if failure = markRunning(ctx, tx, x, e, externalID); fault.Transient(failure) {
				return failure
			}
		}
		tx.Fail(failure.Error())
		if answered {
			failure = fmt.Errorf("%w: %s", failure, answer.reply.Text)
		}
		return markFailed(ctx, tx, e, s.Redact(failure.Error()))
	})
}

func (s *Service) call(ctx context.Context, x *extractor, id string, o triggerBody) (externalID string, err error) {
	to, err := webhook.Config{URL: x.Spec.URL, Secret: x.Spec.Secret}.Resolve(s.Secrets)
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, triggerTimeout)
	defer cancel()
	reply, err := to.Call(ctx, s.Transport, http.MethodPost, id, body)
	if err != nil {
		return "", err
	}
	if reply.Err() != nil {
		return "", &answerError{"the extractor did not take the task", reply, reply.Transient()}
	}
	var answer struct {
		ID string `json:"external_task_id"`
	}
	if json.Unmarshal(reply.Body, &answer) != nil || answer.ID == "" || len(answer.ID) > maxExternalIDBytes || connect.Text(answer.ID) != answer.ID {
		return "", &answerError{cause: fmt.Sprintf(`the extractor's answer is not {"external_task_id": "a string of up to %d bytes"}`, maxExternalIDBytes), reply: reply}
	}
	return answer.ID, nil
}

// markRunning stores the extractor's id for the extraction. If two extractions race for one id, the unique index fails the later one,
// whose next attempt finds the id taken.
func markRunning(ctx context.Context, tx bun.IDB, x *extractor, e *Extraction, externalID string) error {
	taken, err := tx.NewSelect().Model((*Extraction)(nil)).Where("external_task_id = ? and lower(extractor) = lower(?)", externalID, x.Name).Exists(ctx)
	if err != nil {
		return err
	}
	if taken {
		return fault.Conflict.New("the extractor answered with an external_task_id that it has given to another task")
	}
	e.Status, e.ExternalID, e.Deadline = Running, externalID, x.deadline()
	if err := Save(ctx, tx, e); err != nil {
		return err
	}
	return Audit(ctx, tx, x.actor(), e, "kg_task.run", "external_task_id %s", externalID)
}

func markFailed(ctx context.Context, tx bun.IDB, e *Extraction, reason string) error {
	e.Status, e.Error, e.Deadline = Failed, connect.Text(reason), time.Time{}
	if err := Save(ctx, tx, e); err != nil {
		return err
	}
	return Audit(ctx, tx, access.Actor{Name: "worker"}, e, "kg_task.fail", "%s", reason)
}

// TimeOut fails an extraction once its deadline has passed. Each message from the extractor extends the deadline.
func TimeOut(ctx context.Context, task worker.Task, start Start) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		e, err := Lock(ctx, tx, start.ID)
		if err != nil || !start.awaited(e) {
			return err
		}
		if left := time.Until(e.Deadline); left > 0 {
			return worker.Snooze(left)
		}
		return markFailed(ctx, tx, e, "no word came from the extractor within its timeout")
	})
}
