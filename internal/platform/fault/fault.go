// Package fault sorts errors into the few kinds that a caller acts on. Each kind is mapped once, at the edge, to an
// exit status or an HTTP status. A message names the cause and, where there is one, the remedy.
package fault

import (
	"errors"
	"fmt"
)

// Kind says whose move it is.
type Kind int

// The kinds of error.
const (
	Internal        Kind = iota // any error that was given no kind
	Usage                       // a flag or a parameter is wrong
	Invalid                     // a file or a resource is wrong
	NotFound                    // what was named does not exist
	Conflict                    // it cannot be done in the present state
	Unauthenticated             // nobody is signed in
	Forbidden                   // the actor's role does not allow it
	Unavailable                 // a server does not answer
	TooLarge                    // a body is past its limit
	WrongMethod                 // a path is there, for another method
	TooMany                     // a caller is over its rate
	Timeout                     // a query took longer than it may
)

// New returns an error of kind k, formatted as by fmt.Errorf.
func (k Kind) New(format string, args ...any) error {
	return &kindError{k, fmt.Errorf(format, args...)}
}

// KindOf returns the kind of the outermost error in err's chain that has one.
func KindOf(err error) Kind {
	if found, ok := errors.AsType[*kindError](err); ok {
		return found.kind
	}
	return Internal
}

// Transient reports whether an error may be gone on the next try: it names no fault of what was asked.
func Transient(err error) bool { return KindOf(err) == Internal || KindOf(err) == Unavailable }

type kindError struct {
	kind Kind
	error
}

func (e *kindError) Unwrap() error { return e.error }
