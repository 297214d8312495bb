package engine

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
)

// interval is a duration as PostgreSQL reads it. Before version 15 it takes at most 35 minutes' worth of microseconds.
func interval(d time.Duration) string {
	return fmt.Sprintf("%d hours %d seconds %d microseconds", d/time.Hour, d%time.Hour/time.Second, (d % time.Second).Microseconds())
}

// array is a slice as one value of a statement.
func array[T any](values []T) *pgdialect.ArrayValue {
	if values == nil {
		values = []T{} // not NULL, which no comparison is true of
	}
	return pgdialect.Array(values)
}

// milliseconds keeps a short duration from being taken for one that was left out.
func milliseconds(d time.Duration) int64 {
	if d > 0 {
		return max(d.Milliseconds(), 1)
	}
	return 0
}

// truncate makes text fit for a column, in about n bytes.
func truncate(text string, n int) string {
	if len(text) > n {
		text = text[:n] + "…"
	}
	return connect.Text(text)
}

// jsonOf is counters as a value of a statement. bun would write nil as JSON's null.
func jsonOf(counters models.Counters) string {
	if len(counters) == 0 {
		return "{}"
	}
	encoded, _ := json.Marshal(counters) // names and integers always encode
	return string(encoded)
}
