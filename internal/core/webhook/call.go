package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice/sluice/worker"
)

// maxReplyBytes is how much of a reply is read. The connection of a longer reply is closed.
const maxReplyBytes = 16 << 10

// Reply is a receiver's answer. Only Text may be shown or stored.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// Text is the status and the body, with secrets hidden.
	Text string
}

// Call sends body once. id must be the same for each retry of a message. Call returns an error only if there was no answer.
func (r Receiver) Call(ctx context.Context, transport http.RoundTripper, method, id string, body []byte) (Reply, error) {
	now := time.Now()
	// Without GetBody, the transport never resends the request by itself. A rate limit would not count such a call.
	request := (&http.Request{
		Method: method, URL: r.URL, Host: r.headers.Get("Host"), Header: r.headers.Clone(),
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}).WithContext(ctx)
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if r.signer != nil {
		signature, err := r.signer.Sign(id, now, body)
		if err != nil {
			return Reply{}, err
		}
		request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		if hidden := r.redact(err.Error()); hidden != err.Error() { // it quotes an answer that is not HTTP
			err = errors.New(hidden)
		}
		return Reply{}, fmt.Errorf("no answer from %s: %w", r.URL.Host, err)
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, Header: response.Header}
	if reply.Status != http.StatusSwitchingProtocols { // after a 101, ctx would not end the read
		reply.Body, _ = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)) // the status is an answer, whatever follows it
	}
	reply.Text = strings.TrimSpace("HTTP " + strconv.Itoa(reply.Status) + " " + r.redact(string(reply.Body)))
	return reply, nil
}

// Transient reports whether the status is that of a failure after which a retry may succeed.
func (r Reply) Transient() bool {
	return r.Status == http.StatusRequestTimeout || r.Status == http.StatusTooManyRequests || r.Status >= 500
}

// GatewayError is the failure of a gateway that got no answer, so the receiver behind it may have acted on the call.
type GatewayError struct{ error }

// Err returns the error that the status stands for. It is nil for a 2xx that means complete success, and permanent unless the
// status is transient.
func (r Reply) Err() error {
	switch {
	case r.Status == http.StatusMultiStatus || r.Status == http.StatusPartialContent:
		return worker.Permanent(errors.New("the receiver may have taken only a part, so read its reply: " + r.Text))
	case r.Status == http.StatusBadGateway || r.Status == http.StatusGatewayTimeout:
		return GatewayError{errors.New(r.Text)}
	case r.Status >= 200 && r.Status < 300:
		return nil
	case r.Transient():
		return errors.New(r.Text)
	}
	return worker.Permanent(errors.New(r.Text))
}
