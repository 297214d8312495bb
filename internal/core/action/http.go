package action

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/webhook"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/worker"
)

const httpName = "http"

// connectTimeout is needed because the transport goes on connecting after the call has timed out.
const connectTimeout = 30 * time.Second

var origin = regexp.MustCompile(`^\w+://[^/?#]+`)

type httpConfig struct {
	URL     secret.Text            `json:"url"`
	Method  string                 `json:"method"`
	Headers map[string]secret.Text `json:"headers"`
	// Secret signs each call as Standard Webhooks do.
	Secret secret.Ref      `json:"secret"`
	Body   json.RawMessage `json:"body"`
}

// NewTransport returns an HTTP transport that keeps an idle connection for each call that a task may make at once.
func NewTransport() *http.Transport {
	transport := connect.NewTransport(connectTimeout)
	transport.MaxIdleConnsPerHost, transport.MaxResponseHeaderBytes = maxConcurrency, 64<<10
	return transport
}

// HTTP is the action http. It calls the transport itself, so it follows no redirect.
func HTTP(transport http.RoundTripper, secrets secret.Store) actions.Action {
	return builtin[httpConfig]{httpName, func(config httpConfig, params placeholder.Values) (actions.Caller, error) {
		config.Method = cmp.Or(strings.ToUpper(config.Method), http.MethodPost)
		if err := config.check(); err != nil {
			return nil, err
		}
		body, err := parseTemplate(config.Body)
		if err != nil {
			return nil, invalidField("with.body", "%s", err)
		}
		resolve := sync.OnceValues(func() (webhook.Receiver, error) {
			return webhook.Config{URL: config.URL, Headers: config.Headers, Secret: config.Secret, Params: params}.Resolve(secrets)
		})
		return &httpCaller{config, body, params, transport, resolve}, nil
	}}
}

func (c httpConfig) check() error {
	if url := string(c.URL); placeholder.In(url) && (!origin.MatchString(url) || placeholder.In(origin.FindString(url))) {
		return invalidField("with.url", "a parameter may be in its path or its query, and not choose the server: operators set parameters")
	}
	if err := webhook.CheckURL(c.URL); err != nil {
		return invalidField("with.url", "%s", err)
	}
	if strings.Contains(string(c.URL), "{{") {
		return invalidField("with.url", "only the body may name a member's values")
	}
	if !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, c.Method) {
		return invalidField("with.method", "choose POST, PUT, PATCH or DELETE")
	}
	for name, value := range c.Headers {
		if err := webhook.CheckHeader(name, value); err != nil {
			return invalidField("with.headers."+name, "%s", err)
		}
	}
	return nil
}

type httpCaller struct {
	httpConfig
	template  *template
	params    placeholder.Values
	transport http.RoundTripper
	receiver  func() (webhook.Receiver, error)
}

func (h *httpCaller) traits() Traits {
	traits := Traits{Target: h.Method + " " + string(h.URL)}
	if h.template != nil {
		traits.Names, traits.OnlyNames = h.template.names, true
	}
	return traits
}

func (h *httpCaller) Call(ctx context.Context, batch *actions.Batch) error {
	to, err := h.receiver()
	if err != nil {
		return err
	}
	body, err := h.template.body(batch, h.params)
	if err != nil {
		return worker.Permanent(err)
	}
	reply, err := to.Call(ctx, h.transport, h.Method, messageID(batch), body)
	if err != nil {
		return err
	}
	for _, delivery := range batch.Deliveries {
		delivery.Reply = reply.Text
	}
	if wait := connect.RetryAfter(reply.Header); reply.Transient() && wait > 0 {
		return worker.Snooze(wait)
	}
	return reply.Err()
}
