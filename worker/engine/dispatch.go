package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/platform/connect"
)

const (
	dispatchInterval  = 250 * time.Millisecond
	dispatchBatchSize = 500
	sendTimeout       = 2 * time.Second

	// asynqTimeout is too long ever to pass, because the engine keeps its own time-outs. asynq would read 0 as 30 minutes.
	asynqTimeout = 20 * 365 * 24 * time.Hour
)

// payload is what a message carries. A worker needs only the id; the rest is for people who look at the queue.
type payload struct {
	ID       string `json:"id" bun:"id"`
	Resource string `json:"resource" bun:"resource"`
	Summary  string `json:"summary" bun:"summary"`
}

// message is one dispatch of a task.
type message struct {
	Payload  payload `bun:"embed:"`
	Type     string  `bun:"type"`
	Queue    string  `bun:"queue"`
	Priority int     `bun:"priority"`
	Dispatch int     `bun:"dispatch"`
}

const messageColumns = `task.id, task.resource, task.summary, task.type, task.queue, task.priority, task.dispatch`

// id is new for each dispatch, since asynq refuses an id that it still holds, even in its archive.
func (m message) id() string { return fmt.Sprintf("%s-%d", m.Payload.ID, m.Dispatch) }

// messageID is the same id in SQL, of a row of task.
const messageID = `id || '-' || dispatch`

func (m message) asynqQueue() string { return asynqQueue(m.Queue, m.Priority) }

func (row *taskRow) message() message {
	return message{payload{row.ID, row.Resource, row.Summary}, row.Type, row.Queue, row.Priority, row.Dispatch}
}

func (e *Engine) send(ctx context.Context, messages []message) error {
	// An asynq client registers each queue only once, so a client that was kept would not register it again after a flush.
	server := connect.FullClient(e.redis)
	client := asynq.NewClientFromRedisClient(server)
	var queues []string
	for _, m := range messages {
		body, err := json.Marshal(m.Payload)
		if err != nil {
			return err
		}
		_, err = client.EnqueueContext(ctx, asynq.NewTask(m.Type, body),
			asynq.TaskID(m.id()), asynq.Queue(m.asynqQueue()), asynq.MaxRetry(0), asynq.Timeout(asynqTimeout))
		if err != nil && !errors.Is(err, asynq.ErrTaskIDConflict) {
			return fmt.Errorf("send to Redis: %w", err)
		}
		if !slices.Contains(queues, m.asynqQueue()) {
			queues = append(queues, m.asynqQueue())
		}
	}
	if len(queues) > 0 {
		publishWakeup(ctx, server, queues)
	}
	return nil
}

// trySend sends messages, and only logs a failure: the tasks are safe in PostgreSQL, and the reconciler sends what is missing.
func (e *Engine) trySend(ctx context.Context, messages []message) {
	if len(messages) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.sendTimeout)
	defer cancel()
	if err := e.send(ctx, messages); err != nil {
		e.log.DebugContext(ctx, "left the dispatch to the reconciler", "error", err)
	}
}

// undispatched is a condition on a row of task: the task is due and has no message. The columns name and level give its queue and
// priority.
const undispatched = `queue = name and priority = level and status in ('READY', 'ERROR') and dispatch_datetime is null and due_datetime <= now()`

const (
	oldestDue = `select id from sluice.task where ` + undispatched + ` order by due_datetime limit ?3 for no key update skip locked`
	// newestDue leaves out the run that has the oldest task, which keeps its order.
	newestDue = `
		select id from (
			select id, run_id from sluice.task where ` + undispatched + ` order by due_datetime desc limit ?3 for no key update skip locked) newest
		where run_id is distinct from (select run_id from sluice.task where ` + undispatched + ` order by due_datetime limit 1)`
)

// dispatchDue sends a message for some of the due tasks that have none, from each queue and priority, and returns
// how many. These are delayed tasks, retries, and tasks whose creator did not send one.
//
// It takes the oldest. While there is a backlog it also takes the newest, so that other runs do not wait until all of a
// large run has been sent.
func (e *Engine) dispatchDue(ctx context.Context) (int, error) {
	oldest, err := e.dispatchSome(ctx, oldestDue, dispatchBatchSize)
	if err != nil || oldest < dispatchBatchSize {
		return oldest, err
	}
	newest, err := e.dispatchSome(ctx, newestDue, dispatchBatchSize/5)
	return oldest + newest, err
}

func (e *Engine) dispatchSome(ctx context.Context, which string, most int) (int, error) {
	messages, err := e.nextMessages(ctx, `
		select due.id from unnest(?0::text[]) queues (name), generate_series(?1, ?2) priorities (level), lateral (`+which+`) due`,
		array(e.queues()), MinPriority, MaxPriority, most)
	if err != nil {
		return 0, err
	}
	return len(messages), e.send(ctx, messages)
}

// nextMessages records a new dispatch of the tasks whose ids a query selects, and returns the messages to send.
func (e *Engine) nextMessages(ctx context.Context, selectIDs string, args ...any) (messages []message, err error) {
	err = e.db.NewRaw(`
		with sent as (
			update sluice.task set dispatch = dispatch + 1, dispatch_datetime = clock_timestamp() where id = any (array(`+selectIDs+`)) returning task.*)
		select `+messageColumns+` from sent task order by priority desc, dispatch_datetime`, args...).Scan(ctx, &messages)
	return messages, err
}

// wakeupChannel is the channel on which idle workers hear of new messages. It only saves them the wait for their next poll. Its
// name has the database's number, because all the databases of a Redis server share its channels.
func wakeupChannel(client *redis.Client) string {
	return "sluice:bell:" + strconv.Itoa(client.Options().DB)
}

// publishWakeup tells idle workers which queues have just been sent messages.
func publishWakeup(ctx context.Context, client *redis.Client, asynqQueues []string) {
	client.Publish(ctx, wakeupChannel(client), strings.Join(asynqQueues, "\n"))
}
