package api

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// maxTaskBytes leaves room for the largest arguments and the rest of the request.
const maxTaskBytes = 17 << 20

// TaskRequest asks for one of a user's own tasks.
type TaskRequest struct {
	Type      string          `json:"type"`
	Args      json.RawMessage `json:"args,omitempty"`
	Summary   string          `json:"summary,omitempty"`
	Delay     timing.Duration `json:"delay,omitempty" example:"10m"`
	Timeout   timing.Duration `json:"timeout,omitempty" example:"1h"`
	Priority  int             `json:"priority,omitempty" minimum:"-2" maximum:"2"`
	Retries   *int            `json:"retries,omitempty" doc:"Attempts after the first; 3 if left out."`
	UniqueKey string          `json:"unique_key,omitempty"`
}

func (t TaskRequest) request() worker.Request {
	request := worker.Request{
		Type: t.Type, Args: t.Args, Summary: t.Summary, Delay: t.Delay.Value(), Timeout: t.Timeout.Value(), Priority: t.Priority, UniqueKey: t.UniqueKey,
	}
	if t.Retries != nil {
		request.Retry = &worker.Retry{Max: *t.Retries}
	}
	return request
}

// keyedTask is the input of an enqueue.
type keyedTask struct {
	Key  string `header:"Idempotency-Key" doc:"A repeat with the same key gets the task of the first request."`
	Body TaskRequest
}

func (t *keyedTask) key(actor access.Actor) (submission.Key, error) {
	if t.Key == "" {
		return submission.Key{}, nil
	}
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(t.Body)
	return submission.Key{Digest: submission.KeyDigest(actor, t.Key), Content: hash.Sum(nil)}, err
}

func (a *Router) tasks() {
	type filter struct {
		Filtered
		Type   string        `query:"type"`
		Status models.Status `query:"status" enum:"READY,RUNNING,ERROR,FINISHED,FINISHED_BUT_ERROR,CANCEL"`
		Run    string        `query:"run_id"`
	}
	Add(a, Route{ID: "list-tasks", Pattern: "GET /tasks", Summary: "List tasks, the newest first", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.Task], error) {
			tasks, err := a.Runs.Tasks(ctx, actor, runs.TaskFilter{Filter: in.filter(), Type: in.Type, Status: in.Status, RunID: in.Run})
			return PageOf(in.Paged, tasks, err)
		})
	Add(a, Route{
		ID: "enqueue-task", Pattern: "POST /tasks", Summary: "Create a task of one of your own types", Role: access.Operator,
		Status: http.StatusCreated, MaxBodyBytes: maxTaskBytes,
	}, func(ctx context.Context, actor access.Actor, in *keyedTask) (*runs.Detail, error) {
		key, err := in.key(actor)
		if err != nil {
			return nil, err
		}
		return a.Runs.EnqueueOnce(ctx, actor, in.Body.request(), key)
	})
	Add(a, Route{ID: "get-task", Pattern: "GET /tasks/{id}", Summary: "Get a task and its attempts", Role: access.Viewer}, WithID(a.Runs.Task))
	Add(a, Route{ID: "retry-task", Pattern: "POST /tasks/{id}/retry", Summary: "Try a task again, now", Role: access.Operator}, WithID(a.Runs.RetryTask))
	Add(a, Route{ID: "cancel-task", Pattern: "POST /tasks/{id}/cancel", Summary: "Cancel a task and all that it spawned", Role: access.Operator},
		WithID(a.Runs.CancelTask))
}

func (a *Router) queues() {
	type named struct {
		Name string `query:"name" doc:"Left out, every queue."`
	}
	Add(a, Route{ID: "list-queues", Pattern: "GET /queues", Summary: "List the queues", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, _ *struct{}) (List[runs.Queue], error) {
			return ListOf(a.Runs.Queues(ctx, actor))
		})
	Add(a, Route{ID: "pause-queue", Pattern: "POST /queues/pause", Summary: "Keep a queue's tasks from starting", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *named) (List[runs.Queue], error) {
			return ListOf(a.Runs.PauseQueue(ctx, actor, in.Name))
		})
	Add(a, Route{ID: "resume-queue", Pattern: "POST /queues/resume", Summary: "End the pause of a queue", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *named) (List[runs.Queue], error) {
			return ListOf(a.Runs.ResumeQueue(ctx, actor, in.Name))
		})
}
