package rule

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

const maxNamesShown = 40

// Resolve checks a tree against fields, and coerces its values. Its error holds Problems.
func Resolve(tree Node, fields []Field, clock Clock) (Condition, error) {
	r := &resolver{fields: fields, clock: clock}
	return r.resolve(tree)
}

// Check finds the problems of a tree that do not depend on the dataset's fields.
func Check(tree Node) error {
	_, err := (&resolver{withoutFields: true}).resolve(tree)
	return err
}

// Warnings finds the tests that are valid but probably mistakes, because they select everybody or nobody.
func Warnings(tree Node, fields []Field, clock Clock) []Problem {
	r := &resolver{fields: fields, clock: clock}
	r.node(tree, "", 1)
	return r.warnings
}

type resolver struct {
	fields        []Field
	clock         Clock
	withoutFields bool

	nodes, values int
	problems      Problems
	warnings      []Problem
}

func (r *resolver) resolve(tree Node) (Condition, error) {
	condition := r.node(tree, "", 1)
	switch {
	case r.nodes > MaxNodes || r.values > MaxValues:
		r.problems = Problems{{Message: fmt.Sprintf(
			"it is over the limit of %d groups, rules and separate days in lists, or of %d values", MaxNodes, MaxValues)}}
	case tree.Muted:
		r.problem("muted", "with the whole rule muted, it would select everybody")
	}
	if r.problems != nil {
		return Condition{}, fault.Invalid.New("%w", r.problems)
	}
	return condition, nil
}

func (r *resolver) problem(place, format string, args ...any) {
	r.problems = append(r.problems, Problem{place, fmt.Sprintf(format, args...)})
}

func (r *resolver) node(n Node, place string, depth int) (c Condition) {
	switch r.nodes++; {
	case r.nodes > MaxNodes || r.values > MaxValues:
	case n.IsGroup() && (n.Field != "" || n.Operator != ""):
		r.problem(place, "it is either a group, with combinator and rules, or a rule, with field, operator and value")
	case n.IsGroup() && depth > MaxDepth:
		r.problem(place, "groups nest at most %d deep", MaxDepth)
	case n.IsGroup():
		c = r.group(n, place, depth)
	default:
		c = r.leaf(n, place)
	}
	return negate(c, n.Not)
}

func negate(c Condition, negated bool) Condition {
	if negated {
		return Condition{Op: Not, Parts: []Condition{c}}
	}
	return c
}

func (r *resolver) group(n Node, place string, depth int) Condition {
	var group Condition
	for i, child := range n.Rules {
		if !child.Muted {
			group.Parts = append(group.Parts, r.node(child, within(place, fmt.Sprintf("rules[%d]", i)), depth+1))
		}
	}
	switch combinator := strings.ToLower(n.Combinator); {
	case len(group.Parts) == 0:
		r.problem(within(place, "rules"), "the group is empty, and would select everybody: add a rule that is not muted, or remove the group")
	case combinator == "or":
		group.Op = Any
	case combinator != "and" && (combinator != "" || len(group.Parts) > 1):
		r.problem(within(place, "combinator"), "%q is not a combinator: choose and or or", n.Combinator)
	}
	return group
}

func (r *resolver) leaf(n Node, place string) Condition {
	op, known := operators[n.Operator]
	index := slices.IndexFunc(r.fields, func(f Field) bool { return f.Name == n.Field })
	switch {
	case n.Field == "":
		r.problem(place, "it needs a field, an operator and a value, or else a combinator and rules")
	case n.ValueSource != "" && n.ValueSource != "value":
		r.problem(within(place, "valueSource"), "a field is compared with a value, not with another field")
	case n.Operator == "":
		r.problem(within(place, "operator"), `it is required; in YAML, the operator null needs quotes: "null"`)
	case r.withoutFields && !known:
		r.problem(within(place, "operator"), "%q is not an operator: choose one of %s", n.Operator, strings.Join(String.Operators(), " "))
	case r.withoutFields:
	case index < 0:
		names := make([]string, len(r.fields))
		for i, field := range r.fields {
			names[i] = field.Name
		}
		r.problem(within(place, "field"), "%q is not a field of the dataset, which has %s", n.Field, listNames(names))
	case r.fields[index].Inexact != "":
		r.problem(within(place, "field"), "%s cannot be matched exactly: %s", n.Field, r.fields[index].Inexact)
	case !slices.Contains(r.fields[index].Type.Operators(), n.Operator):
		field := r.fields[index]
		r.problem(within(place, "operator"), "%s is a %s field, which has no operator %q: choose one of %s",
			field.Name, field.Type, n.Operator, strings.Join(field.Type.Operators(), " "))
	default:
		return negate(r.test(&r.fields[index], op, n.Value, within(place, "value")), op.negated)
	}
	return Condition{}
}

func (r *resolver) test(field *Field, op operator, value json.RawMessage, place string) Condition {
	test := Condition{Op: op.test, Field: field}
	if op.arity == None {
		return test
	}
	given := op.arity.Split(bytes.TrimSpace(value))
	if r.values += len(given); r.values > MaxValues {
		return test
	}
	var operands []operand
	for _, each := range given {
		coerced, err := field.coerce(each, r.clock)
		if err != nil {
			r.problem(place, "%s", err)
			return test
		}
		operands = append(operands, coerced)
	}
	switch {
	case op.arity == Two && len(given) != 2:
		r.problem(place, "a range needs two values, such as [10, 20]")
	case op.arity == Two:
		first, last := operands[0].first, operands[1].last
		if strategies[field.Type].compare(first, last) > 0 {
			r.warnings = append(r.warnings, Problem{place, "nothing is in this range: write its lower end first"})
		}
		return between(field, first, last)
	case len(given) == 0:
		r.problem(place, "the list is empty: give at least one value")
	case field.Type == List || op.test == OneOf:
		return r.anyOf(alternatives(field, operands))
	default:
		test.Values = []string{operands[0].bound(op.test)}
		if test.Values[0] == "" && slices.Contains([]Op{Contains, BeginsWith, EndsWith}, op.test) {
			r.warnings = append(r.warnings, Problem{place, "it is blank, and so part of every text"})
		}
	}
	return test
}

// anyOf joins the alternatives of one rule. Each is a test of its own on the server, so each counts towards MaxNodes.
func (r *resolver) anyOf(parts []Condition) Condition {
	if len(parts) == 1 {
		return parts[0]
	}
	r.nodes += len(parts) - 1
	return Condition{Op: Any, Parts: parts}
}

// Split returns an operator's values. It accepts a JSON list, or text with commas as react-querybuilder writes it.
func (n Arity) Split(value json.RawMessage) []json.RawMessage {
	var (
		values []json.RawMessage
		text   string
	)
	switch {
	case n == One || len(value) == 0 || string(value) == "null":
		return []json.RawMessage{value}
	case json.Unmarshal(value, &values) == nil:
		return values
	case json.Unmarshal(value, &text) != nil || strings.ContainsRune(text, 0):
		return []json.RawMessage{value}
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(text, `\,`, "\x00"), ",") {
		if part = strings.TrimSpace(strings.ReplaceAll(part, "\x00", ",")); part != "" {
			encoded, _ := json.Marshal(part) // text always encodes
			values = append(values, encoded)
		}
	}
	return values
}

// coerce converts a rule's value to the field's type. A word of the field's dictionary is first replaced by its meaning.
func (f *Field) coerce(value json.RawMessage, clock Clock) (operand, error) {
	if len(value) == 0 || string(value) == "null" {
		return operand{}, fmt.Errorf("it needs a value: the operator null finds where %s has none", f.Name)
	}
	coerce := strategies[f.Type].coerce
	if len(f.Values) == 0 {
		return coerce(value, clock)
	}
	word, err := asText(value, clock)
	if meaning := f.Values[word]; err == nil && len(meaning) > 0 {
		return coerce(meaning, clock)
	}
	coerced, err := coerce(value, clock)
	if err != nil {
		return operand{}, fmt.Errorf("%w, nor in the dictionary of %s, which has %s", err, f.Name, listNames(slices.Sorted(maps.Keys(f.Values))))
	}
	return coerced, nil
}

// CheckValues returns the problems in the field's dictionary, by word.
func (f *Field) CheckValues(clock Clock) Problems {
	var problems Problems
	for _, word := range slices.Sorted(maps.Keys(f.Values)) {
		if _, err := (&Field{Name: f.Name, Type: f.Type}).coerce(f.Values[word], clock); err != nil {
			problems = append(problems, Problem{"values." + word, err.Error()})
		}
	}
	return problems
}

func listNames(names []string) string {
	if len(names) > maxNamesShown {
		names = append(names[:maxNamesShown:maxNamesShown], "…")
	}
	return strings.Join(names, ", ")
}
