package fault

import "errors"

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
