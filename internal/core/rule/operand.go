package rule

import (
	"encoding/json"
	"slices"
)

// operand is the values that one value in a rule stands for, from first to last. The two are equal except for a day,
// which stands for all its instants.
type operand struct{ first, last string }

// coercion turns a value in a rule into an operand of a field's type.
type coercion func(value json.RawMessage, clock Clock) (operand, error)

// exactly is the coercion of a type in which every value stands only for itself.
func exactly(read func(json.RawMessage, Clock) (string, error)) coercion {
	return func(value json.RawMessage, clock Clock) (operand, error) {
		text, err := read(value, clock)
		return operand{text, text}, err
	}
}

// bound is the end of the operand that a test compares with. A value is at most a day up to the day's last instant, and
// is greater only after it.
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
