package mysql

import (
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/core/rule"
)

// key is the column that tells one member from another.
type key struct {
	name, selected string
	// among is true on the rows whose keys are spelled just so.
	among func(d *dialect, keys []string) string
}

var canonicalInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]{0,19})$`)

func (s *session) keyOf(a attribute) key {
	if a.isInteger() {
		n := numberOf(a)
		return key{a.name, n.value, func(d *dialect, keys []string) string {
			keys = slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return !canonicalInteger.MatchString(k) })
			return n.test(d, rule.Condition{Op: rule.OneOf, Values: keys})
		}}
	}
	c := s.textOf(a)
	if a.charset == "utf8mb4" { // it arrives as it is
		return key{a.name, a.sql(), c.among}
	}
	return key{a.name, c.value, c.among}
}
