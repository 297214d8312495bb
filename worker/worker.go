// Package worker is what a task's handler sees of Sluice: its type, its task and its transaction.
//
// A task runs at least once, and what it writes through [Task.Finish] or [Task.Checkpoint] takes effect exactly once:
// the writes commit together with the task's status, and only while no other attempt has taken the task over. Calls
// to the outside may repeat, so give them an idempotency key such as [Task.ID].
//
// This package is part of the promised API. The machinery behind it is in the package engine, which is not.
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"
)

// Handler does the tasks of one type. [Type.Handler] makes one from a function.
type Handler interface {
	// Type names the tasks that it does.
	Type() string
	// Handle makes one attempt. Returning nil finishes the task, unless its last transaction failed. An error or a
	// panic fails the attempt, and the task is tried again unless the error is [Permanent]; [Snooze] puts it off. It
	// should return soon after ctx ends, which it does on a time-out, a cancel, a shutdown or a lost lease, and after a
	// checkpoint outside the window of the task's schedule.
	Handle(ctx context.Context, task Task) error
}

// Task is one attempt at a task. Only Sluice implements it, and may add methods.
type Task interface {
	// ID is the same on every attempt.
	ID() string
	// Attempt counts from 1.
	Attempt() int
	// Args decodes the task's arguments, as JSON, into a pointer.
	Args(into any) error
	// Log writes to the worker's log, and keeps the lines with the attempt.
	Log() *slog.Logger

	// Finish runs fn in a transaction that also ends the task.
	Finish(ctx context.Context, fn func(context.Context, Tx) error) error
	// Checkpoint runs fn, which may be nil, in a transaction that also saves state as JSON, as it is after fn. A new
	// state is progress, and gives the task all its retries back.
	Checkpoint(ctx context.Context, state any, fn func(context.Context, Tx) error) error
	// Resume decodes the last checkpoint into a pointer, and leaves it as it is where there is none.
	Resume(into any) error

	// Limited makes one outside call under the Limit of that name, which audiences and other handlers may share. The
	// call's context ends after timeout. Where the wait would be long, no call is made and the error is a [Snooze]:
	// return it. A Snooze from the call itself, for a receiver that asks for a pause, pauses the whole limit.
	//
	// The worker may start another task during the call. The error is also a Snooze where the worker has as many tasks
	// under this limit as it has slots, and none of them ends soon.
	Limited(ctx context.Context, limit string, timeout time.Duration, call func(context.Context) error) error
}

// Tx is an attempt's transaction on Sluice's database. Statements take bun's ? placeholders. Make no outside call
// while it is open. Only Sluice implements it, and may add methods.
type Tx interface {
	bun.IDB

	// Pgx calls fn with the connection that the transaction runs on, for COPY or for pgx's own API.
	Pgx(fn func(*pgx.Conn) error) error
	// Spawn adds tasks to this task's run. They take its priority, time-out and retries unless they set their own.
	Spawn(requests ...Request)
	// Count adds to a counter of the task and of its run.
	Count(name string, n int64)
	// Partial makes Finish end the task as FINISHED_BUT_ERROR: the work is done, but some of it needs a look.
	Partial(reason string)
	// Fail makes Finish end the task as failed, with no retry, and still commit: for recording why it failed.
	Fail(reason string)
}

// Type is the name of a task type whose arguments are an A. A name has 1 to 100 letters, digits, '_', '-', '.' or ':'.
type Type[A any] string

// Handler returns the handler that calls fn for each attempt.
func (t Type[A]) Handler(fn func(ctx context.Context, task Task, args A) error) Handler {
	return typed[A]{string(t), fn}
}

// Request asks for a task of this type.
func (t Type[A]) Request(args A, options ...Option) Request {
	request := Request{Type: string(t), Args: args}
	for _, option := range options {
		option(&request)
	}
	return request
}

type typed[A any] struct {
	name string
	fn   func(context.Context, Task, A) error
}

func (h typed[A]) Type() string { return h.name }

func (h typed[A]) Handle(ctx context.Context, task Task) error {
	var args A
	if err := task.Args(&args); err != nil {
		return Permanent(fmt.Errorf("the arguments do not fit %s: %w", h.name, err))
	}
	return h.fn(ctx, task, args)
}
