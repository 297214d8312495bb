// Package fault sorts errors into the few kinds that a caller acts on. Each kind is mapped once, at the edge, to an
// exit status or an HTTP status. A message names the cause and, where there is one, the remedy.
package fault

import (
	"errors"
	"fmt"
	"net/http"
)

// Kind is a class of errors that callers treat alike.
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
	WrongMethod                 // a path exists, but only for other methods
	TooMany                     // a caller has exceeded its rate limit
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

// Transient reports whether a retry may succeed, because the error does not blame the request.
func Transient(err error) bool { return KindOf(err) == Internal || KindOf(err) == Unavailable }

type kindError struct {
	kind Kind
	error
}

func (e *kindError) Unwrap() error { return e.error }

// HTTPStatus returns the status for an error's kind.
func HTTPStatus(err error) int {
	return [...]int{
		Internal: http.StatusInternalServerError, Usage: http.StatusBadRequest, Invalid: http.StatusUnprocessableEntity,
		NotFound: http.StatusNotFound, Conflict: http.StatusConflict, Unauthenticated: http.StatusUnauthorized,
		Forbidden: http.StatusForbidden, Unavailable: http.StatusServiceUnavailable, TooLarge: http.StatusRequestEntityTooLarge,
		WrongMethod: http.StatusMethodNotAllowed, TooMany: http.StatusTooManyRequests, Timeout: http.StatusGatewayTimeout,
	}[KindOf(err)]
}

// Public returns an error of kind k whose text anybody may read. Over HTTP, the texts of other Internal and Unavailable errors
// are concealed, since they may quote a driver.
func (k Kind) Public(format string, args ...any) error { return &publicError{k.New(format, args...)} }

// PublicText returns the text of the public error in err's chain.
func PublicText(err error) (string, bool) {
	if public, ok := errors.AsType[*publicError](err); ok {
		return public.Error(), true
	}
	return "", false
}

// Private marks an error whose text names a server's address or user, so that it is concealed over HTTP whatever its kind.
func Private(err error) error { return &privateError{err} }

// IsPrivate reports whether err's chain has an error that is marked as private, or an Unavailable one.
func IsPrivate(err error) bool {
	if _, ok := errors.AsType[*privateError](err); ok {
		return true
	}
	found, ok := errors.AsType[*kindError](err)
	return ok && (found.kind == Unavailable || IsPrivate(found.error))
}

type (
	publicError  struct{ error }
	privateError struct{ error }
)

func (e *publicError) Unwrap() error  { return e.error }
func (e *privateError) Unwrap() error { return e.error }
