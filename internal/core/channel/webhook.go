package channel

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/webhook"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// maxReplyChars keeps a service's reason for an error, and not the whole of a proxy's page.
const maxReplyChars = 500

type plainWebhook struct{}

// event has the shape of the http action's body.
type event struct {
	Type      string        `json:"type"`
	Timestamp time.Time     `json:"timestamp"`
	Data      models.Notice `json:"data"`
}

func (plainWebhook) fields() fields {
	return fields{required: []string{"url"}, optional: []string{"secret", "headers"}}
}

func (plainWebhook) check(spec *Spec, c *resource.Checker) {
	if err := webhook.CheckURL(spec.URL); err != nil {
		c.Problem("url", "%s", err)
	}
	for name, value := range spec.Headers {
		if err := webhook.CheckHeader(name, value); err != nil {
			c.Problem("headers."+name, "%s", err)
		}
	}
}

func (plainWebhook) send(ctx context.Context, s Sender, spec *Spec, notice models.Notice) error {
	to, err := webhook.Config{URL: spec.URL, Headers: spec.Headers, Secret: spec.Secret}.Resolve(s.Secrets)
	if err != nil {
		return worker.Permanent(err)
	}
	body, err := json.Marshal(event{"notice." + string(notice.Occasion), notice.Created, notice})
	if err != nil {
		return worker.Permanent(err)
	}
	reply, err := s.post(ctx, to, notice.ID, body)
	if err != nil {
		return err
	}
	return reply.Err()
}

func (s Sender) post(ctx context.Context, to webhook.Receiver, id string, body []byte) (webhook.Reply, error) {
	reply, err := to.Call(ctx, s.Transport, http.MethodPost, id, body)
	reply.Text = truncate([]rune(reply.Text), maxReplyChars)
	return reply, err
}
