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
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/platform/secret"
)

var (
	namePattern = regexp.MustCompile(`\{\{.*?\}\}|` + placeholder.Pattern)
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// template is a JSON body whose strings may hold {{name}} and placeholders. Values are filled in once and not parsed again, so
// they stay data. The nil template is the standard body.
type template struct {
	between []string // the JSON before, between and after the strings
	strings []string // those that hold a name
	names   []string
}

// nameIn returns the name inside {{ }}. It returns a placeholder unchanged, which is how a statement names it too.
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
		names := namePattern.FindAllString(text, -1)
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

// fillString fills in the names in a string. A string that is only a name becomes the value itself, with its type.
func fillString(text string, v *values) (json.RawMessage, error) {
	if first := namePattern.FindString(text); first == text {
		return v.json(nameIn(first))
	}
	var failure error
	filled, err := json.Marshal(namePattern.ReplaceAllStringFunc(text, func(found string) string {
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

// body builds a call's body. If the step's batch is above 1, the body is a list even for one member, so the receiver sees one shape.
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

// messageID returns a call's webhook-id. It is the same whenever the same deliveries are sent, in any order.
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

// values are what a body template and a statement may name, for one delivery.
type values struct {
	batch    *actions.Batch
	delivery *actions.Delivery
	params   placeholder.Values
	objects  map[string]map[string]json.RawMessage // record and ext, once they are needed
}

var valueNames = []string{"key", "sequence", "id", "audience", "type", "timestamp", "record", "ext"}

func checkName(name string) error {
	if placeholder.Whole(name) {
		return nil
	}
	root, _, dotted := strings.Cut(name, ".")
	if !slices.Contains(valueNames, root) || dotted && root != "record" && root != "ext" {
		return fmt.Errorf("there is no value named %s: choose from %s, record.FIELD and ext.NAME", name, strings.Join(valueNames, ", "))
	}
	return nil
}

// json returns a value as JSON. The name must have passed checkName.
func (v *values) json(name string) (json.RawMessage, error) {
	if placeholder.Whole(name) {
		return v.params[placeholder.Name(name)].JSON(), nil
	}
	root, member, dotted := strings.Cut(name, ".")
	whole, err := json.Marshal(map[string]any{
		"key": v.delivery.Key, "sequence": v.delivery.Sequence, "id": v.delivery.ID, "timestamp": v.delivery.Time,
		"audience": v.batch.Audience, "type": v.batch.Event, "record": v.delivery.Record, "ext": v.batch.Ext,
	}[root])
	if err != nil || !dotted {
		return whole, err
	}
	if v.objects[root] == nil {
		object := map[string]json.RawMessage{}
		if err := json.Unmarshal(whole, &object); err != nil {
			return nil, err
		}
		v.objects[root] = object
	}
	value, found := v.objects[root][member]
	if !found { // a typo must not be read as NULL
		return nil, fmt.Errorf("the step names %s, and its %s has no %s", name, root, member)
	}
	return value, nil
}

func valuesOf(batch *actions.Batch, delivery *actions.Delivery, params placeholder.Values) *values {
	return &values{batch, delivery, params, map[string]map[string]json.RawMessage{}}
}

// text returns a value as text, and nil for NULL.
func (v *values) text(name string) ([]byte, error) {
	arg, err := v.arg(name)
	if err != nil || arg.Null {
		return nil, err
	}
	return []byte(arg.Text), nil
}

// arg returns a value to bind. A list or an object stays JSON.
func (v *values) arg(name string) (connection.Arg, error) {
	if placeholder.Whole(name) {
		return connection.Arg{Value: v.params[placeholder.Name(name)]}, nil
	}
	value, err := v.json(name)
	if err != nil {
		return connection.Arg{}, err
	}
	arg := connection.Arg{Value: placeholder.Value{Type: placeholder.String, Text: string(value)}, Loose: true, Instant: name == "timestamp"}
	switch value[0] {
	case '{', '[':
	case '"':
		err = json.Unmarshal(value, &arg.Text)
	case 'n':
		arg.Null = true
	case 't', 'f':
		arg.Type = placeholder.Boolean
	default:
		arg.Type = placeholder.Number
	}
	return arg, err
}
