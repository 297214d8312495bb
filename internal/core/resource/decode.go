package resource

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file, with its aliases expanded.
const (
	maxNodes = 200_000
	maxBytes = 4 * MaxFileBytes
	maxDepth = 100
)

// decodeUsage is how much of the limits a file's documents have used. They share it, since their aliases can refer to each other.
type decodeUsage struct {
	nodes, bytes int
	over         Problems
}

// OneOrMore is a list of strings that may be written as a single string.
type OneOrMore []string

// MarshalJSON writes a list of one item as a string.
func (o OneOrMore) MarshalJSON() ([]byte, error) {
	if len(o) == 1 {
		return json.Marshal(o[0])
	}
	return json.Marshal([]string(o))
}

// UnmarshalJSON reads either form.
func (o *OneOrMore) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(o))
}

// decoder fills a spec from YAML by its fields' JSON names. The library's own decoding would need a second set of
// tags, and cannot tell the line of a field that a later check finds wrong.
type decoder struct {
	*Checker
	spent *decodeUsage
}

func (d decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	if d.lines[path] == 0 {
		d.lines[path] = node.Line
	}
	if node = d.resolve(node, path); node == nil || node.ShortTag() == "!!null" {
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *node
		return
	case *OneOrMore:
		if node.Kind == yaml.ScalarNode {
			node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}, Line: node.Line}
		}
	case *json.RawMessage:
		*target = d.json(node, path)
		return
	case encoding.TextUnmarshaler:
		if d.is(node, yaml.ScalarNode, path) {
			if err := target.UnmarshalText([]byte(node.Value)); err != nil {
				d.problemAt(path, "%s", err)
			}
		}
		return
	}
	switch into.Kind() { //nolint:exhaustive // the rest are scalars
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, into.Elem(), path)
	case reflect.Struct:
		d.fields(node, into, path)
	case reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for _, p := range d.pairs(node, path) {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(p.value, value, join(path, p.key.Value))
			into.SetMapIndex(reflect.ValueOf(p.key.Value), value)
		}
	case reflect.Slice:
		if d.is(node, yaml.SequenceNode, path) {
			into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
			for i, item := range node.Content {
				d.decode(item, into.Index(i), fmt.Sprintf("%s[%d]", path, i))
			}
		}
	default:
		if d.is(node, yaml.ScalarNode, path) {
			d.scalar(node, into, path)
		}
	}
}

// resolve follows an alias. It returns nil once the file is past a limit.
func (d decoder) resolve(node *yaml.Node, path string) *yaml.Node {
	if d.spent.over != nil {
		return nil
	}
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	d.spent.nodes++
	d.spent.bytes += len(node.Value) + len(path) // each value's path is kept too
	if d.spent.nodes > maxNodes || d.spent.bytes > maxBytes || strings.Count(path, ".")+strings.Count(path, "[") > maxDepth {
		d.spent.over = Problems{{File: d.file, Line: line, Message: fmt.Sprintf(
			"the file is over the limit of %d values, %d MiB or %d levels, with its aliases expanded", maxNodes, maxBytes>>20, maxDepth)}}
		return nil
	}
	return node
}

func (d decoder) is(node *yaml.Node, kind yaml.Kind, path string) bool {
	names := map[yaml.Kind]string{
		yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list ([a, b])", yaml.MappingNode: "fields (name: value)",
	}
	switch {
	case node.Kind != kind:
		d.problemAt(path, "expected %s, found %s", names[kind], names[node.Kind])
	case strings.ContainsRune(node.Value, 0):
		d.problemAt(path, "text cannot hold a NUL character")
	default:
		return true
	}
	return false
}

func (d decoder) scalar(node *yaml.Node, into reflect.Value, path string) {
	switch into.Kind() { //nolint:exhaustive // specs hold no other kinds
	case reflect.String:
		into.SetString(node.Value)
	case reflect.Int:
		n, err := strconv.ParseInt(strings.ReplaceAll(node.Value, "_", ""), 10, 32)
		if err != nil {
			d.problemAt(path, "%q is not a whole number of up to nine digits", node.Value)
		}
		into.SetInt(n)
	case reflect.Bool:
		plain := yaml.Node{Kind: yaml.ScalarNode, Value: node.Value} // so that "true" counts too
		if plain.ShortTag() == "!!null" || plain.Decode(into.Addr().Interface()) != nil {
			d.problemAt(path, "%q is not true or false", node.Value)
		}
	default:
		panic("a spec has a field of the type " + into.Type().String())
	}
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's own fields, and then those that it merges in with << and does not set itself.
func (d decoder) pairs(node *yaml.Node, path string) []pair {
	if !d.is(node, yaml.MappingNode, path) {
		return nil
	}
	var own, merged []pair
	seen := map[string]bool{}
	for entry := range slices.Chunk(node.Content, 2) {
		key, value := d.resolve(entry[0], path), entry[1]
		switch {
		case key == nil:
			return nil
		case !d.is(key, yaml.ScalarNode, path):
		case key.ShortTag() == "!!merge":
			bases := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				bases = value.Content
			}
			for _, base := range bases {
				if base = d.resolve(base, path); base != nil {
					merged = append(merged, d.pairs(base, join(path, "<<"))...)
				}
			}
		case seen[key.Value]:
			d.lines[join(path, key.Value)] = key.Line
			d.problemAt(join(path, key.Value), "it is given twice (is a --- missing between two resources?)")
		default:
			own, seen[key.Value] = append(own, pair{key, value}), true
		}
	}
	for _, p := range merged {
		if !seen[p.key.Value] {
			own, seen[p.key.Value] = append(own, p), true
		}
	}
	return own
}

func (d decoder) fields(node *yaml.Node, into reflect.Value, path string) {
	var names []string
	indexes := map[string][]int{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names, indexes[name] = append(names, name), field.Index
		}
	}
	for _, p := range d.pairs(node, path) {
		field := join(path, p.key.Value)
		d.lines[field] = p.key.Line
		if index, known := indexes[p.key.Value]; known {
			d.decode(p.value, into.FieldByIndex(index), field)
		} else {
			d.problemAt(field, "unknown field: the fields here are %s", strings.Join(names, ", "))
		}
	}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?$`)

// json converts a value of no fixed shape. A number keeps its digits, and a date or a code such as 007 stays text.
func (d decoder) json(node *yaml.Node, path string) json.RawMessage {
	var value any
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		object := map[string]json.RawMessage{}
		for _, p := range d.pairs(node, path) {
			object[p.key.Value] = typedAs[json.RawMessage](d, p.value, join(path, p.key.Value))
		}
		value = object
	case node.Kind == yaml.SequenceNode:
		value = typedAs[[]json.RawMessage](d, node, path)
	case tag == "!!bool":
		value = typedAs[bool](d, node, path)
	case (tag == "!!int" || tag == "!!float") && jsonNumber.MatchString(node.Value):
		value = json.Number(node.Value)
	default:
		value = typedAs[string](d, node, path)
	}
	encoded, _ := json.Marshal(value) //nolint:errchkjson // every case above is valid JSON
	return encoded
}

func typedAs[T any](d decoder, node *yaml.Node, path string) T {
	var value T
	d.decode(node, reflect.ValueOf(&value).Elem(), path)
	return value
}
