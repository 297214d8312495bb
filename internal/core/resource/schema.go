package resource

import (
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// Schema is the part of JSON Schema, in its draft 7, that resource files need. It has their fields and their types; apply
// checks much more.
type Schema struct {
	Draft      string             `json:"$schema,omitempty"`
	Ref        string             `json:"$ref,omitempty"`
	Type       []string           `json:"type,omitempty"`
	Enum       []string           `json:"enum,omitempty"`
	Items      *Schema            `json:"items,omitempty"`
	Required   []string           `json:"required,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	// Others is false, or the schema of a map's values.
	Others      json.RawMessage    `json:"additionalProperties,omitempty"`
	If          *Schema            `json:"if,omitempty"`
	Then        *Schema            `json:"then,omitempty"`
	AllOf       []*Schema          `json:"allOf,omitempty"`
	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

// Schema describes a file of resources of the store's kinds, for editors.
func (s *Store) Schema() *Schema {
	definitions := map[string]*Schema{}
	root := fieldsOf(reflect.TypeFor[envelope](), definitions)
	root.Draft, root.Required, root.Definitions = "http://json-schema.org/draft-07/schema#", []string{"kind", "name"}, definitions
	root.Type, root.Items = append(root.Type, "array"), &Schema{Ref: "#"} // a file may hold a list, as `get --json` prints
	root.Properties["kind"] = &Schema{}
	for _, kind := range s.kinds {
		root.Properties["kind"].Enum = append(root.Properties["kind"].Enum, kind.name())
		root.AllOf = append(root.AllOf, &Schema{
			If:   &Schema{Required: []string{"kind"}, Properties: map[string]*Schema{"kind": {Enum: []string{kind.name()}}}},
			Then: &Schema{Properties: map[string]*Schema{"spec": fieldsOf(reflect.TypeOf(kind.blank().spec).Elem(), definitions)}},
		})
	}
	return root
}

// schemaOf mirrors decoder.decode, which accepts null for any value, and any scalar for a string.
func schemaOf(t reflect.Type, definitions map[string]*Schema) *Schema {
	text := &Schema{Type: []string{"string", "number", "boolean", "null"}}
	switch value := reflect.New(t).Interface().(type) {
	case *yaml.Node, *json.RawMessage:
		return &Schema{}
	case *OneOrMore:
		return &Schema{Type: []string{"string", "array", "null"}, Items: text}
	case *models.Occasion:
		occasions := &Schema{}
		for _, occasion := range models.Occasions() {
			occasions.Enum = append(occasions.Enum, string(occasion))
		}
		return occasions
	case encoding.TextUnmarshaler:
		if refused, ok := errors.AsType[*fault.ChoiceError](value.UnmarshalText(nil)); ok {
			return &Schema{Enum: refused.Choices}
		}
		return text
	}
	switch t.Kind() { //nolint:exhaustive // specs hold no other kinds
	case reflect.Pointer:
		return schemaOf(t.Elem(), definitions)
	case reflect.Struct:
		if _, begun := definitions[t.String()]; !begun { // a rule holds rules
			definitions[t.String()] = nil
			definitions[t.String()] = fieldsOf(t, definitions)
		}
		return &Schema{Ref: "#/definitions/" + t.String()}
	case reflect.Map:
		values, _ := json.Marshal(schemaOf(t.Elem(), definitions)) //nolint:errchkjson // a Schema always encodes
		return &Schema{Type: []string{"object", "null"}, Others: values}
	case reflect.Slice:
		return &Schema{Type: []string{"array", "null"}, Items: schemaOf(t.Elem(), definitions)}
	case reflect.Int:
		return &Schema{Type: []string{"integer", "null"}}
	case reflect.Bool:
		return &Schema{Type: []string{"boolean", "null"}}
	}
	return text
}

func fieldsOf(t reflect.Type, definitions map[string]*Schema) *Schema {
	object := &Schema{Type: []string{"object", "null"}, Properties: map[string]*Schema{}, Others: json.RawMessage("false")}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			object.Properties[name] = schemaOf(field.Type, definitions)
		}
	}
	return object
}
