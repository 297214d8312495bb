package rule

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/placeholder"
)

// Type is a field's type.
type Type string

// The types of a field.
const (
	String   Type = "string"
	Number   Type = "number"
	Boolean  Type = "boolean"
	Datetime Type = "datetime"
	List     Type = "list" // of texts
)

// UnmarshalText accepts only the types above.
func (t *Type) UnmarshalText(text []byte) error {
	if _, known := strategies[Type(text)]; !known {
		return fmt.Errorf("%q is not a type: choose string, number, boolean, datetime or list", text)
	}
	*t = Type(text)
	return nil
}

// Operators lists the operators that a field of the type has.
func (t Type) Operators() []string { return strategies[t].operators }

// strategy says which operators a type has, and how a value becomes one of the type.
type strategy struct {
	operators []string
	coerce    coercion
	compare   func(a, b string) int // of coerced values, where the type has an order
}

var (
	equality   = []string{"=", "!="}
	order      = []string{"<", ">", "<=", ">=", "between", "notBetween"}
	substring  = []string{"contains", "beginsWith", "endsWith", "doesNotContain", "doesNotBeginWith", "doesNotEndWith"}
	membership = []string{"in", "notIn"}
	presence   = []string{"null", "notNull"}

	strategies = map[Type]strategy{
		String:   {slices.Concat(equality, substring, membership, order, presence), exactly(asText), strings.Compare},
		Number:   {slices.Concat(equality, order, membership, presence), exactly(asNumber), compareNumbers},
		Boolean:  {slices.Concat(equality, presence), exactly(asBoolean), nil},
		Datetime: {slices.Concat(order, equality, membership, presence), asTime, compareTimes},
		List:     {slices.Concat([]string{"contains", "doesNotContain"}, membership, presence), exactly(asText), nil},
	}
)

// operator expresses one of a rule's operators as a positive test, which may be negated.
type operator struct {
	test    Op
	negated bool
	arity   Arity
}

// Arity is how many values an operator takes.
type Arity int

// The arities.
const (
	One Arity = iota
	None
	Two // a range, with both its ends
	Many
)

// ArityOf returns an operator's arity.
func ArityOf(operator string) Arity { return operators[operator].arity }

var operators = map[string]operator{
	"=": {test: OneOf}, "!=": {test: OneOf, negated: true},
	"<": {test: Less}, "<=": {test: AtMost}, ">": {test: Greater}, ">=": {test: AtLeast},
	"contains": {test: Contains}, "doesNotContain": {test: Contains, negated: true},
	"beginsWith": {test: BeginsWith}, "doesNotBeginWith": {test: BeginsWith, negated: true},
	"endsWith": {test: EndsWith}, "doesNotEndWith": {test: EndsWith, negated: true},
	"notNull": {Present, false, None}, "null": {Present, true, None},
	"in": {OneOf, false, Many}, "notIn": {OneOf, true, Many},
	"between": {All, false, Two}, "notBetween": {All, true, Two},
}

// asText converts a value to text. A number or a boolean keeps its spelling.
func asText(value json.RawMessage, _ Clock) (string, error) {
	switch value[0] {
	case '{', '[':
		return "", errors.New("expected a single value")
	case '"':
		var text string
		if err := json.Unmarshal(value, &text); err != nil || !strings.ContainsRune(text, 0) {
			return text, err
		}
		return "", errors.New("text cannot hold a NUL character")
	default:
		return string(value), nil
	}
}

func asNumber(value json.RawMessage, clock Clock) (string, error) {
	text, err := asText(value, clock)
	if err != nil {
		return "", err
	}
	number, err := placeholder.Number.Parse(strings.TrimSpace(text))
	return number.Text, err
}

func compareNumbers(a, b string) int {
	return decimal.RequireFromString(a).Cmp(decimal.RequireFromString(b))
}

func asBoolean(value json.RawMessage, clock Clock) (string, error) {
	text, err := asText(value, clock)
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "1":
		return "true", nil
	case "false", "0":
		return "false", nil
	}
	if err != nil {
		return "", err
	}
	return "", fmt.Errorf("%q is not true or false", text)
}

// operand is the range that one value in a rule stands for. first and last are equal except for a day, which stands for
// all its instants.
type operand struct{ first, last string }

// coercion turns a value in a rule into an operand of a field's type.
type coercion func(value json.RawMessage, clock Clock) (operand, error)

// exactly returns the coercion of a type in which every value stands only for itself.
func exactly(read func(json.RawMessage, Clock) (string, error)) coercion {
	return func(value json.RawMessage, clock Clock) (operand, error) {
		text, err := read(value, clock)
		return operand{text, text}, err
	}
}

// bound returns the end of the operand that a test compares with. For a day, <= and > use its last instant, and the other
// tests use its first.
func (o operand) bound(test Op) string {
	if test == AtMost || test == Greater {
		return o.last
	}
	return o.first
}

// between is true from first to last, both included.
func between(field *Field, first, last string) Condition {
	return Condition{Op: All, Parts: []Condition{
		{Op: AtLeast, Field: field, Values: []string{first}}, {Op: AtMost, Field: field, Values: []string{last}},
	}}
}

// alternatives returns conditions of which one is true where the field equals an operand: one for all the single values,
// and a range for each stretch of consecutive days.
func alternatives(field *Field, operands []operand) (parts []Condition) {
	var (
		values []string
		days   []operand
	)
	for _, o := range operands {
		if o.first == o.last {
			values = append(values, o.first)
		} else {
			days = append(days, o)
		}
	}
	if len(values) > 0 {
		parts = append(parts, Condition{Op: OneOf, Field: field, Values: values})
	}
	slices.SortFunc(days, func(a, b operand) int { return compareTimes(a.first, b.first) })
	for i := 0; i < len(days); {
		stretch := days[i]
		for i++; i < len(days) && instantOf(days[i].first).Sub(instantOf(stretch.last)) <= precision; i++ {
			stretch.last = days[i].last
		}
		parts = append(parts, between(field, stretch.first, stretch.last))
	}
	return parts
}
