package audiences

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/shell/console"
)

// extraValue is one member of a step's ext, as a pair of inputs.
type extraValue struct {
	Path, Name, Text string

	// value is nil for the blank pair, which adds a member.
	value json.RawMessage
}

// extraValues has a pair for each member of ext, by name, and then a blank pair.
func extraValues(ext json.RawMessage, stepPath string) (pairs []extraValue) {
	values := console.JSONFields(ext)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, extraValue{Name: name, Text: plain(values[name]), value: values[name]})
	}
	pairs = append(pairs, extraValue{})
	for i := range pairs {
		pairs[i].Path = fmt.Sprint(stepPath, ".ext.", i)
	}
	return pairs
}

// readExt returns ext as the form has it. A value keeps its JSON type, and clearing a name removes its value.
func (b *builder) readExt(ext json.RawMessage, stepPath string) json.RawMessage {
	values, changed := map[string]json.RawMessage{}, false
	for _, pair := range extraValues(ext, stepPath) {
		blank := pair.value == nil
		renamed, edited := b.take(pair.Path+".name", &pair.Name), b.take(pair.Path+".value", &pair.Text)
		if changed = changed || renamed || edited; blank && !renamed && !edited || renamed && pair.Name == "" {
			continue
		}
		if values[pair.Name] != nil || blank && pair.Name == "" {
			b.Problems = append(b.Problems, b.language.Say("Each extra value needs a name of its own."))
			return ext
		}
		switch {
		case blank, edited && (pair.value[0] == '"' || !json.Valid([]byte(pair.Text))):
			pair.value = encode(pair.Text)
		case edited:
			pair.value = json.RawMessage(pair.Text)
		}
		values[pair.Name] = pair.value
	}
	switch {
	case !changed:
		return ext
	case len(values) == 0:
		return nil
	default:
		return encode(values)
	}
}
