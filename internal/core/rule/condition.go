package rule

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

// Dialect says a condition in the terms of one kind of server. T is a piece of its query.
type Dialect[T any] interface {
	All(parts []T) T
	Any(parts []T) T
	// Not is true wherever part is not, and so on NULL too.
	Not(part T) T
	Test(test Condition) T
}

// Compile says a condition in a dialect.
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
