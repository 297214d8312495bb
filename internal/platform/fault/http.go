package fault

import "net/http"

// HTTPStatus is the one place that turns an error into a status.
func HTTPStatus(err error) int {
	return [...]int{
		Internal: http.StatusInternalServerError, Usage: http.StatusBadRequest, Invalid: http.StatusUnprocessableEntity,
		NotFound: http.StatusNotFound, Conflict: http.StatusConflict, Unauthenticated: http.StatusUnauthorized,
		Forbidden: http.StatusForbidden, Unavailable: http.StatusServiceUnavailable, TooLarge: http.StatusRequestEntityTooLarge,
		WrongMethod: http.StatusMethodNotAllowed, TooMany: http.StatusTooManyRequests, Timeout: http.StatusGatewayTimeout,
	}[KindOf(err)]
}
