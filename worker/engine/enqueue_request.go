package engine

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const (
	// DefaultTimeout bounds an attempt whose request sets no time-out.
	DefaultTimeout = time.Hour
	// DefaultRetries is the number of attempts after the first, where a request does not say.
	DefaultRetries = 3
	// MaxRetries is the most that a request may ask for.
	MaxRetries = 10_000

	maxArgsBytes    = 16 << 20
	maxKeyBytes     = 255
	maxSummaryBytes = 500
)

// taskRow is a task that is about to be inserted. Its JSON keys are the names of the columns.
type taskRow struct {
	ID           string `json:"id"`
	Type         string `json:"type"`
	Args         string `json:"args"` // as text, since PostgreSQL cannot unpack JSON that holds \u0000
	Checkpoint   string `json:"checkpoint,omitempty"`
	Summary      string `json:"summary,omitempty"`
	DataID       string `json:"data_id,omitempty"`
	UniqueKey    string `json:"unique_key,omitempty"`
	Queue        string `json:"queue"`
	Priority     int    `json:"priority"`
	MaxRetries   int    `json:"max_retries"`
	RetryDelayMS int64  `json:"retry_delay_ms"`
	TimeoutMS    int64  `json:"timeout_ms"`
	LogLevel     int    `json:"log_level"`
	Window       string `json:"time_window,omitempty"`
	CauseID      string `json:"cause_id,omitempty"`
	RunID        string `json:"run_id,omitempty"`
	ParentID     string `json:"parent_id,omitempty"`
	PlanID       string `json:"plan_id,omitempty"`
	Resource     string `json:"resource,omitempty"`
	Delay        string `json:"delay,omitempty"` // left out, the task is not due until its run starts
	Dispatch     int    `json:"dispatch"`

	immediate bool
}

// Detailed is embedded in the arguments of a task that has a row of details in another table. Its id becomes the task's data_id.
type Detailed struct {
	DetailID string `json:"detail_id"`
}

func (d Detailed) detail() string { return d.DetailID }

// newTaskRow checks a request, and fills in what the request leaves out from the parent task, or else from the defaults.
func (e *Engine) newTaskRow(request worker.Request, parent *models.Task) (taskRow, error) {
	if err := checkRequest(request); err != nil {
		return taskRow{}, err
	}
	args, err := json.Marshal(request.Args)
	if err != nil {
		return taskRow{}, fault.Invalid.New("the arguments of %s are not JSON: %w", request.Type, err)
	}
	if len(args) > maxArgsBytes {
		return taskRow{}, fault.Invalid.New("the arguments of %s take %d bytes, over the limit of 16 MiB", request.Type, len(args))
	}
	if parent == nil {
		parent = &models.Task{MaxRetries: DefaultRetries, TimeoutMS: DefaultTimeout.Milliseconds()}
	}
	row := taskRow{
		ID: models.NewID(), Type: request.Type, Args: string(args), Summary: truncate(request.Summary, maxSummaryBytes),
		UniqueKey: request.UniqueKey, Queue: e.queueOf(request.Type),
		Priority:   parent.Priority,
		TimeoutMS:  cmp.Or(milliseconds(request.Timeout), timeoutFrom(parent)),
		MaxRetries: parent.MaxRetries, RetryDelayMS: parent.RetryDelayMS,
		RunID: parent.RunID, ParentID: parent.ID, PlanID: parent.PlanID, Resource: parent.Resource,
		Delay: interval(max(request.Delay, 0)), immediate: request.Delay <= 0,
	}
	row.apply(settingsOf(parent))
	if args, ok := request.Args.(interface{ detail() string }); ok {
		row.DataID = args.detail()
	}
	if request.HasPriority() {
		row.Priority = request.Priority
	}
	if request.Retry != nil {
		row.MaxRetries, row.RetryDelayMS = request.Retry.Max, milliseconds(request.Retry.Delay)
	}
	return row, nil
}

// apply gives a row its settings. It must be called with a label only once, because it appends the label to the queue.
func (row *taskRow) apply(settings TaskSettings) {
	row.Queue, row.LogLevel, row.Window = settings.Label.On(row.Queue), int(settings.LogLevel), string(settings.Window)
}

func (e *Engine) newTaskRows(requests []worker.Request, parent *models.Task) ([]taskRow, error) {
	rows := make([]taskRow, len(requests))
	for i, request := range requests {
		var err error
		if rows[i], err = e.newTaskRow(request, parent); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func checkRequest(request worker.Request) error {
	switch retry := request.Retry; {
	case request.Priority < MinPriority || request.Priority > MaxPriority:
		return fault.Invalid.New("the priority %d is not from %d to %d", request.Priority, MinPriority, MaxPriority)
	case request.Timeout < 0:
		return fault.Invalid.New("the time-out %s is negative", request.Timeout)
	case retry != nil && (retry.Max < 0 || retry.Max > MaxRetries || retry.Delay < 0):
		return fault.Invalid.New("a retry needs a max from 0 to %d, and a delay that is not negative", MaxRetries)
	case !isKey(request.UniqueKey):
		return fault.Invalid.New("a unique key must be text of at most %d bytes", maxKeyBytes)
	}
	return CheckType(request.Type)
}

func isKey(text string) bool { return len(text) <= maxKeyBytes && connect.Text(text) == text }
