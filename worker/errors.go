package worker

import (
	"errors"
	"fmt"
	"time"
)

// ErrStale is what Finish and Checkpoint return when the task was cancelled or taken over. Nothing was written, and
// the handler should return. They also return it after a commit that got no answer: the next attempt finds out how
// that one ended.
var ErrStale = errors.New("the task was cancelled, or another attempt has taken it over")

// Permanent marks an error that no retry can fix: the task fails at once. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &PermanentError{err}
}

// PermanentError is what [Permanent] returns.
type PermanentError struct{ Err error }

func (e *PermanentError) Error() string { return e.Err.Error() }
func (e *PermanentError) Unwrap() error { return e.Err }

// Snooze is returned by a handler that has to wait. It frees the worker and spends no attempt; the task starts again
// after the delay, from its last checkpoint.
func Snooze(delay time.Duration) error { return &SnoozeError{delay} }

// SnoozeError is what [Snooze] returns.
type SnoozeError struct{ Delay time.Duration }

func (e *SnoozeError) Error() string { return fmt.Sprintf("snoozed for %s", e.Delay) }
