// Package rule reads the tree that picks an audience's members, and gives it one meaning for every driver.
//
// Resolving a tree checks it against a dataset's fields and leaves a Condition, which has only positive tests, and,
// or and not. A positive test is false on NULL, and not is the exact complement. A Dialect turns that into a query.
package rule

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Limits on a tree.
const (
	MaxDepth  = 16
	MaxNodes  = 1000
	MaxValues = 50_000 // over all its leaves
)

// Node is a group or a leaf, as react-querybuilder writes them.
type Node struct {
	Combinator string `json:"combinator,omitempty"`
	Not        bool   `json:"not,omitempty"`
	Rules      []Node `json:"rules,omitzero"`

	Field    string          `json:"field,omitempty"`
	Operator string          `json:"operator,omitempty"`
	Value    json.RawMessage `json:"value,omitempty"`

	// Muted drops the node out of its group.
	Muted bool `json:"muted,omitempty"`

	// What the builder adds for itself.
	ID          json.RawMessage `json:"id,omitempty"`
	Path        json.RawMessage `json:"path,omitempty"`
	Disabled    bool            `json:"disabled,omitempty"`
	ValueSource string          `json:"valueSource,omitempty"`
}

// IsGroup tells a group from a leaf.
func (n Node) IsGroup() bool { return n.Rules != nil || n.Combinator != "" }

// Map returns the tree with what change makes of each value that is not muted. place is such as rules[0].value.
func (n Node) Map(change func(place string, value json.RawMessage) json.RawMessage) Node {
	return n.mapAt("", change)
}

func (n Node) mapAt(place string, change func(string, json.RawMessage) json.RawMessage) Node {
	if n.Muted {
		return n
	}
	if n.Value != nil {
		n.Value = change(within(place, "value"), n.Value)
	}
	n.Rules = slices.Clone(n.Rules)
	for i, child := range n.Rules {
		n.Rules[i] = child.mapAt(within(place, fmt.Sprintf("rules[%d]", i)), change)
	}
	return n
}

// Field is what a rule may test.
type Field struct {
	Name string `json:"name"`
	// Column is where a table has it, if not under Name. A key of a map column is written attrs.city.
	Column string `json:"column,omitempty"`
	Type   Type   `json:"type"`
	// Values is a dictionary, from what people say to what is stored.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// Inexact, which a driver sets, is why its server cannot match the field exactly. No rule may test it then.
	Inexact string `json:"-"`
	// Added marks a list that a built-in dataset has beside its columns and its own tags. No record holds it.
	Added bool `json:"-"`
}

// Problem is something wrong at a place in the tree, such as rules[0].rules[2].value.
type Problem struct{ Place, Message string }

// Problems is the error of a tree that is refused.
type Problems []Problem //nolint:errname // it reads as a list more than as an error

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = fmt.Sprintf("%s: %s", within("rule", problem.Place), problem.Message)
	}
	return strings.Join(lines, "\n")
}

func within(place, part string) string { return strings.Trim(place+"."+part, ".") }

// String says the tree in a line.
func (n Node) String() string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s", n.Field, n.Operator, n.Value))
	if n.IsGroup() {
		var parts []string
		for _, child := range n.Rules {
			switch {
			case child.Muted:
			case child.IsGroup() && !child.Not:
				parts = append(parts, "("+child.String()+")")
			default:
				parts = append(parts, child.String())
			}
		}
		text = strings.Join(parts, " "+strings.ToLower(n.Combinator)+" ")
	}
	if n.Not {
		return "not (" + text + ")"
	}
	return text
}
