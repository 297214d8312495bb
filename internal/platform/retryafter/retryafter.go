// Package retryafter reads how long an HTTP server asks its callers to wait.
package retryafter

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

const longest = time.Hour

// In returns the wait that an answer's Retry-After asks for, up to an hour. It is not positive where there is none. A
// date is taken by the server's own clock, where the answer gives that.
func In(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, _ := http.ParseTime(header.Get("Date")) // zero where there is none
	return min(until.Sub(cmp.Or(now, time.Now())), longest)
}
