package worker

import "time"

// Request asks for a task. [Type.Request] makes one with typed arguments. There may be more fields later.
type Request struct {
	// Type names the handler.
	Type string
	// Args is stored as JSON, of at most 16 MiB. It shows wherever the task does, so put no secret in it.
	Args any
	// Summary is a line that tells this task from others in lists.
	Summary string

	// Delay is how long the task waits before it may start.
	Delay time.Duration
	// Priority runs from -2 to 2. Each step up gets twice the share of a busy worker. Left at zero, a spawned
	// task takes its parent's; [WithPriority] gives it a priority of zero itself.
	Priority int
	// UniqueKey drops the request while a task of the same type and key has not ended.
	UniqueKey string
	// Timeout bounds one attempt. The default is an hour.
	Timeout time.Duration
	// Retry says what follows a failed attempt. The default is three retries, after 1, 2 and 4 seconds.
	Retry *Retry

	// priorityGiven tells a priority of zero that was asked for from one that was left out.
	priorityGiven bool
}

// HasPriority reports whether the request sets a priority of its own.
func (r Request) HasPriority() bool { return r.priorityGiven || r.Priority != 0 }

// Retry says how often, and how soon, a failed task is tried again. There may be more fields later.
type Retry struct {
	// Max is the number of attempts after the first.
	Max int
	// Delay is the wait before each. Left at zero, it doubles from a second up to ten minutes.
	Delay time.Duration
}

// Option sets a field of a [Request].
type Option func(*Request)

// WithSummary sets [Request.Summary].
func WithSummary(summary string) Option { return func(r *Request) { r.Summary = summary } }

// WithDelay sets [Request.Delay].
func WithDelay(delay time.Duration) Option { return func(r *Request) { r.Delay = delay } }

// WithPriority sets [Request.Priority], also to zero.
func WithPriority(priority int) Option {
	return func(r *Request) { r.Priority, r.priorityGiven = priority, true }
}

// WithUniqueKey sets [Request.UniqueKey].
func WithUniqueKey(key string) Option { return func(r *Request) { r.UniqueKey = key } }

// WithTimeout sets [Request.Timeout].
func WithTimeout(timeout time.Duration) Option { return func(r *Request) { r.Timeout = timeout } }

// WithRetry sets [Request.Retry].
func WithRetry(retry Retry) Option { return func(r *Request) { r.Retry = &retry } }
