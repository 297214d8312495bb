package dataset

import (
	"context"

	"github.com/sluice/sluice/internal/core/rule"
)

// MaxKeyBytes is the longest key that a member may have: well within what an index entry holds. A row whose key is
// longer, NULL, or not text that PostgreSQL can hold (UTF-8 without NUL) is keyless.
const MaxKeyBytes = 1000

// Differ is a Reader whose server counts and compares the matches itself, so that they need not come here.
type Differ interface {
	// Count counts the matching rows.
	Count(ctx context.Context, where rule.Condition) (keyed, keyless int64, err error)
	// Compare sends the members to the server, which keeps them until the Reader is closed.
	Compare(ctx context.Context, where rule.Condition, members Members) (Diff, error)
}

// Members gives each member's key once. Its bytes are valid until the next.
type Members func(each func(key []byte) error) error

// Diff is the matches of a rule against the members. Each call reads the table anew.
type Diff interface {
	// Changes gives every key but those of the members who have exactly one matching row.
	Changes(ctx context.Context, each func(Change) error) error
	// Newcomers gives the matching rows that are no member's, with their records.
	Newcomers(ctx context.Context, each func(Row) error) error
}

// Change is a key, and where it was found.
type Change struct {
	Key    []byte // valid until the next; nil for the keyless rows, all together
	Rows   int64  // that match
	Member bool
}

// DifferOf returns nil where a reader's server cannot diff, or cannot see all that the rule tests.
func DifferOf(reader Reader, where rule.Condition) Differ {
	if t, ok := reader.(*tagged); ok && !where.Tests(TagsField) {
		reader = t.Reader
	}
	differ, _ := reader.(Differ)
	return differ
}
