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

// UnmarshalText refuses any other.
func (t *Type) UnmarshalText(text []byte) error {
	if _, known := strategies[Type(text)]; !known {
		return fmt.Errorf("%q is not a type: choose string, number, boolean, datetime or list", text)
	}
	*t = Type(text)
	return nil
}

// Operators lists those that a field of the type has.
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
		Boolean:  {slices.Concat(equality, presence), exactly(asFlag), nil},
		Datetime: {slices.Concat(order, equality, membership, presence), asTime, compareTimes},
		List:     {slices.Concat([]string{"contains", "doesNotContain"}, membership, presence), exactly(asText), nil},
	}
)

// operator is how one of the builder's operators is said with positive tests.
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

// ArityOf is that of an operator.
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

// asText takes a number or a flag as it was written.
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

func asFlag(value json.RawMessage, clock Clock) (string, error) {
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
