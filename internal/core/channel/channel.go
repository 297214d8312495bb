// Package channel has the kind Channel, and sends a notice on one.
//
// A notice's text is never markup: it mentions nobody, formats nothing and adds no header. No error holds a secret.
package channel

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// KindName is the name of the kind Channel.
const KindName = "Channel"

var types = map[string]channelType{
	"webhook":  plainWebhook{},
	"smtp":     mailer{},
	"slack":    robot{slack{}},
	"dingtalk": robot{dingTalk{}},
	"feishu":   robot{feishu{}},
	"wecom":    robot{weCom{}},
	"inbox":    inbox{},
}

// channelType is what differs between the values of spec.type.
type channelType interface {
	fields() fields
	// check is given a spec that has the required fields.
	check(spec *Spec, c *resource.Checker)
	send(ctx context.Context, s Sender, spec *Spec, notice models.Notice) error
}

// fields are those that a type takes.
type fields struct{ required, optional []string }

// Spec is the spec of a Channel.
type Spec struct {
	Type string      `json:"type"`
	URL  secret.Text `json:"url,omitempty"`
	// Secret signs each message, in the way of the type.
	Secret  secret.Ref             `json:"secret,omitempty"`
	Headers map[string]secret.Text `json:"headers,omitempty"`
	From    string                 `json:"from,omitempty"`
	To      []string               `json:"to,omitempty"`
}

// Kind is the kind Channel.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{Name: KindName, Writer: access.Admin, Check: check}
}

func check(spec *Spec, c *resource.Checker) {
	t, err := typeOf(spec)
	if err != nil {
		c.Problem("type", "%s", err)
		return
	}
	takes, complete := t.fields(), true
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"url", spec.URL != ""},
		{"secret", spec.Secret != ""},
		{"headers", len(spec.Headers) > 0},
		{"from", spec.From != ""},
		{"to", len(spec.To) > 0},
	} {
		switch required := slices.Contains(takes.required, field.name); {
		case required && !field.given:
			c.Problem(field.name, "it is missing, and the type %s needs it", spec.Type)
			complete = false
		case field.given && !required && !slices.Contains(takes.optional, field.name):
			c.Problem(field.name, "the type %s does not take it: remove it", spec.Type)
		}
	}
	if complete {
		t.check(spec, c)
	}
}

func typeOf(spec *Spec) (channelType, error) {
	if t, known := types[spec.Type]; known {
		return t, nil
	}
	return nil, fault.Invalid.New("%q is not a type of channel: choose one of %s", spec.Type, strings.Join(slices.Sorted(maps.Keys(types)), ", "))
}

// Sender sends notices.
type Sender struct {
	Secrets secret.Store
	// Transport is http.DefaultTransport if nil. Mail goes by its dialer and its trusted roots too, though by no proxy.
	Transport http.RoundTripper
}

// Send makes one attempt, which ends with ctx. Its error is permanent if no retry can succeed, and is never a snooze.
func (s Sender) Send(ctx context.Context, spec *Spec, notice models.Notice) error {
	t, err := typeOf(spec)
	if err != nil {
		return worker.Permanent(err)
	}
	if s.Transport == nil {
		s.Transport = http.DefaultTransport
	}
	return t.send(ctx, s, spec, notice)
}

// Inbox reports whether it is the console's inbox, whose notices the caller stores instead of sending them.
func (s Spec) Inbox() bool { return types[s.Type] == inbox{} }

type inbox struct{}

func (inbox) fields() fields                 { return fields{} }
func (inbox) check(*Spec, *resource.Checker) {}

func (inbox) send(context.Context, Sender, *Spec, models.Notice) error {
	return worker.Permanent(errors.New("a notice for the inbox is stored, not sent"))
}
