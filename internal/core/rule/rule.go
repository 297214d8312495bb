// Package rule reads the tree that selects an audience's members, and gives it one meaning for every driver.
//
// Resolve checks a tree against a dataset's fields and returns a Condition, which has only positive tests and the operators
// and, or and not. A positive test is false on NULL, and not is its exact complement. A Dialect turns a Condition into a query.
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

	// react-querybuilder adds these fields for itself.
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

// String returns the tree as one line of text.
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

// Op is what a condition does.
type Op int

// The ways to combine conditions, and the tests. Text compares by its bytes.
const (
	All Op = iota // with no parts, true
	Any           // with no parts, false
	Not

	Present // not NULL; for a list, not empty
	OneOf   // equal to one of the values; for a list, one of its items is
	Less
	AtMost
	Greater
	AtLeast
	Contains
	BeginsWith
	EndsWith
)

// Condition is a rule that has been resolved.
type Condition struct {
	Op    Op
	Parts []Condition // of All, Any and Not

	Field *Field // of a test
	// Values are text in one spelling for each type: 12.5, true, 2025-03-01T09:00:00+08:00.
	Values []string
}

// Dialect translates a condition for one kind of server. T is a piece of that server's query.
type Dialect[T any] interface {
	All(parts []T) T
	Any(parts []T) T
	// Not is true wherever part is not, and so on NULL too.
	Not(part T) T
	Test(test Condition) T
}

// Compile translates a condition with a dialect.
func Compile[T any](c Condition, dialect Dialect[T]) T {
	if c.Field != nil {
		return dialect.Test(c)
	}
	parts := make([]T, len(c.Parts))
	for i, part := range c.Parts {
		parts[i] = Compile(part, dialect)
	}
	switch c.Op {
	case All:
		return dialect.All(parts)
	case Any:
		return dialect.Any(parts)
	default:
		return dialect.Not(parts[0])
	}
}

// Tests reports whether the condition tests a field of that name.
func (c Condition) Tests(field string) bool {
	for _, part := range c.Parts {
		if part.Tests(field) {
			return true
		}
	}
	return c.Field != nil && c.Field.Name == field
}
