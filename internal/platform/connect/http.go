package connect

import (
	"cmp"
	"net"
	"net/http"
	"strconv"
	"time"
)

const maxRetryAfter = time.Hour

// NewTransport returns the transport on which every HTTP client of Sluice is built. It uses the environment's proxy, and
// asks for no compression. connectTimeout bounds the dial and the TLS handshake, which go on after their request has ended.
func NewTransport(connectTimeout time.Duration) *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DisableCompression: true, IdleConnTimeout: 30 * time.Second,
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
	}
}

// RetryAfter returns the wait that a response's Retry-After asks for, up to an hour. The result is not positive if there
// is no such header. A date is compared with the server's own clock, if the response has a Date.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, _ := http.ParseTime(header.Get("Date")) // zero where there is none
	return min(until.Sub(cmp.Or(now, time.Now())), maxRetryAfter)
}
