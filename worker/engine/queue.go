package engine

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	// DefaultQueue is the queue that the built-in types share.
	DefaultQueue = "default"
	// AllQueues stands for every queue in a pause.
	AllQueues = "*"
	// TickQueue carries the scheduler's tick, which is no task.
	TickQueue = "scheduler"

	// MinPriority is the lowest priority.
	MinPriority = -2
	// MaxPriority is the highest priority.
	MaxPriority = 2
)

var typeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}$`)

// CheckType refuses a name that cannot be a task type's, and so a queue's.
func CheckType(name string) error {
	if !typeName.MatchString(name) {
		return fault.Invalid.New("%q is not a task type: use 1 to 100 letters, digits, '_', '-', '.' or ':'", name)
	}
	if strings.EqualFold(name, DefaultQueue) || strings.EqualFold(name, TickQueue) {
		return fault.Invalid.New("%q is the name of one of Sluice's queues: call the task type something else", name)
	}
	return nil
}

// queueOf is the queue of a task type.
func (e *Engine) queueOf(taskType string) string {
	if e.builtin[taskType] {
		return DefaultQueue
	}
	return taskType
}

// queues lists the queues that this process has handlers and labels for.
func (e *Engine) queues() (queues []string) {
	for taskType := range e.handlers {
		for _, label := range append([]Label{""}, e.Labels...) {
			queues = append(queues, label.On(e.queueOf(taskType)))
		}
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

// CheckQueue refuses a name that cannot be a queue's.
func CheckQueue(name string) error {
	base, label, labelled := strings.Cut(name, labelMark)
	if labelled && !labelName.MatchString(label) {
		return fault.Invalid.New("%q is not a label in lower case", label)
	}
	if base == DefaultQueue {
		return nil
	}
	return CheckType(base)
}

// asynqQueue names the one of a queue's five asynq queues that carries a priority.
func asynqQueue(queue string, priority int) string {
	return queue + [...]string{"@lowest", "@low", "", "@high", "@highest"}[priority-MinPriority]
}

// weights gives each priority twice the share of the one below.
func (e *Engine) weights() map[string]int {
	weights := map[string]int{}
	for _, queue := range e.queues() {
		for priority := MinPriority; priority <= MaxPriority; priority++ {
			weights[asynqQueue(queue, priority)] = 1 << (priority - MinPriority)
		}
	}
	return weights
}

// notPaused is a condition on a row of task. The pause of a queue holds for its labelled parts too.
const notPaused = `not exists (select from sluice.queue_pause where queue_pause.queue in ('*', task.queue, split_part(task.queue, '+', 1)))`

// mirrorPauses copies the pauses to Redis. The claim enforces a pause; the copy only keeps workers from taking and dropping a
// paused queue's messages. asynq's Inspector cannot be used, because its pause fails on a queue that is already paused.
func (e *Engine) mirrorPauses(ctx context.Context) error {
	var paused []string
	if err := e.db.NewRaw(`select queue from sluice.queue_pause`).Scan(ctx, &paused); err != nil {
		return err
	}
	_, err := connect.FullClient(e.redis).Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, queue := range e.queues() {
			base, _, _ := strings.Cut(queue, labelMark)
			for priority := MinPriority; priority <= MaxPriority; priority++ {
				key := pausedKey(asynqQueue(queue, priority))
				if slices.Contains(paused, AllQueues) || slices.Contains(paused, queue) || slices.Contains(paused, base) {
					pipe.Set(ctx, key, 1, 0)
				} else {
					pipe.Del(ctx, key)
				}
			}
		}
		return nil
	})
	return err
}
