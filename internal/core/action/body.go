package action

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/platform/secret"
)

var (
	hole       = regexp.MustCompile(`\{\{.*?\}\}|` + placeholder.Pattern)
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// template is a JSON body whose strings may hold {{name}} and placeholders. Values go in once and are not read again, so what they hold
// stays data. The nil template is the standard body.
type template struct {
	between []string // the JSON before, between and after the strings
	strings []string // those that hold a name
	names   []string
}

// nameIn keeps a placeholder whole, as a statement does.
func nameIn(found string) string {
	if placeholder.Whole(found) {
		return found
	}
	return strings.TrimSpace(found[2 : len(found)-2])
}

func parseTemplate(body json.RawMessage) (*template, error) {
	if len(body) == 0 || string(body) == "null" {
		return nil, nil
	}
	if body[0] != '{' && body[0] != '[' {
		return nil, errors.New(`write it as fields, such as {lead: "{{key}}"}, not as text`)
	}
	if secret.Text(body).Refers() {
		return nil, errors.New("it cannot hold a secret: put that in a header, or in the URL")
	}
	t, from := &template{}, 0
	for _, span := range jsonString.FindAllIndex(body, -1) {
		var text string
		if err := json.Unmarshal(body[span[0]:span[1]], &text); err != nil {
			return nil, err
		}
		names := hole.FindAllString(text, -1)
		if names == nil {
			continue
		}
		if bytes.HasPrefix(bytes.TrimSpace(body[span[1]:]), []byte(":")) {
			return nil, errors.New(`a field's name cannot be a value; in YAML, quote a value: "{{key}}"`)
		}
		for _, name := range names {
			if err := checkName(nameIn(name)); err != nil {
				return nil, err
			}
			t.names = append(t.names, nameIn(name))
		}
		t.between, t.strings, from = append(t.between, string(body[from:span[0]])), append(t.strings, text), span[1]
	}
	t.between = append(t.between, string(body[from:]))
	return t, nil
}

func (t *template) fill(v *values) (json.RawMessage, error) {
	filled := []byte(t.between[0])
	for i, text := range t.strings {
		value, err := fillString(text, v)
		if err != nil {
			return nil, err
		}
		filled = append(append(filled, value...), t.between[i+1]...)
	}
	return filled, nil
}

// fillString gives a string that is only a name the value itself, with its type.
func fillString(text string, v *values) (json.RawMessage, error) {
	if first := hole.FindString(text); first == text {
		return v.json(nameIn(first))
	}
	var failure error
	filled, err := json.Marshal(hole.ReplaceAllStringFunc(text, func(found string) string {
		value, err := v.text(nameIn(found))
		failure = errors.Join(failure, err)
		return string(value)
	}))
	return filled, errors.Join(failure, err)
}

type event[D any] struct {
	Type      actions.Event `json:"type"`
	Timestamp time.Time     `json:"timestamp"`
	Data      D             `json:"data"`
}

type member struct {
	ID       string          `json:"id,omitempty"` // in a batch
	Audience string          `json:"audience"`
	Key      string          `json:"key"`
	Sequence int64           `json:"sequence"`
	Record   json.RawMessage `json:"record"`
	Ext      json.RawMessage `json:"ext"`
}

// body is a list of members wherever the step has a batch, even of one, so that its receiver sees one shape.
func (t *template) body(batch *actions.Batch, params placeholder.Values) ([]byte, error) {
	first := batch.Deliveries[0]
	if t == nil {
		members := make([]member, len(batch.Deliveries))
		for i, d := range batch.Deliveries {
			members[i] = member{d.ID, batch.Audience, d.Key, d.Sequence, d.Record, batch.Ext}
		}
		if batch.Size > 1 {
			return json.Marshal(event[[]member]{batch.Event, first.Time, members})
		}
		members[0].ID = ""
		return json.Marshal(event[member]{batch.Event, first.Time, members[0]})
	}
	bodies := make([]json.RawMessage, len(batch.Deliveries))
	for i, delivery := range batch.Deliveries {
		var err error
		if bodies[i], err = t.fill(valuesOf(batch, delivery, params)); err != nil {
			return nil, err
		}
	}
	if batch.Size > 1 {
		return json.Marshal(bodies)
	}
	return bodies[0], nil
}

// messageID is the same whenever the same deliveries are sent, in whatever order.
func messageID(batch *actions.Batch) string {
	if len(batch.Deliveries) == 1 {
		return batch.Deliveries[0].ID
	}
	ids := make([]string, len(batch.Deliveries))
	for i, delivery := range batch.Deliveries {
		ids[i] = delivery.ID
	}
	slices.Sort(ids)
	return "msg_" + fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(ids, " "))))[:32]
}
