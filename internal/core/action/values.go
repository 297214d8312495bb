package action

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
)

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

// json returns the value of a name that checkName has passed.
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
	if !found { // a slip of the pen must not pass for NULL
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
