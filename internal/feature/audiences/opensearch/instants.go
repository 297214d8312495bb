package opensearch

import (
	"math"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/core/rule"
)

const (
	dateFormat = "strict_date_optional_time_nanos"
	// Past this many instants, one script stands for a clause each.
	maxInstantClauses = 16
)

func instants(c column, tests []rule.Condition) object {
	test := tests[0]
	switch {
	case test.Op == rule.Present:
		return exists(c.path)
	case test.Op == rule.OneOf && len(test.Values) > maxInstantClauses && c.docValues:
		micros := rule.Condition{Op: rule.OneOf}
		for _, value := range test.Values {
			micros.Values = append(micros.Values, strconv.FormatInt(instant(value).UnixMicro(), 10))
		}
		return scripted(exists(c.path), scriptParams{Field: c.path, As: asInstant}, []rule.Condition{micros})
	case test.Op == rule.OneOf:
		parts := make([]object, len(test.Values))
		for i := range parts {
			value := test.Values[i : i+1]
			parts[i] = instants(c, []rule.Condition{{Op: rule.AtLeast, Values: value}, {Op: rule.AtMost, Values: value}})
		}
		return anyOf(parts...)
	}
	// A rule's instant stands for its whole microsecond. Only gte and lt are sent, which the server never rounds up.
	ends := object{"format": dateFormat}
	for _, test := range tests {
		at, bound := instant(test.Values[0]), "lt"
		if test.Op == rule.AtMost || test.Op == rule.Greater {
			at = at.Add(time.Microsecond)
		}
		if test.Op == rule.AtLeast || test.Op == rule.Greater {
			bound = "gte"
		}
		ends[bound] = c.notBefore(at).UTC().Format(time.RFC3339Nano)
	}
	return object{"range": object{c.path: ends}}
}

func instant(value string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, value) // a resolved rule has no other spelling
	return at
}

// notBefore is the first instant from at that the column can hold, or else its last.
func (c column) notBefore(at time.Time) time.Time {
	first, last := time.Unix(0, 0), time.Unix(0, math.MaxInt64)
	if c.is("date") {
		first, last = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)
		at = at.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	}
	switch {
	case at.Before(first):
		return first
	case at.After(last):
		return last
	default:
		return at
	}
}
