package testbed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
)

// Value returns the result of a query: one value, or a slice of its rows.
func Value[T any](t testing.TB, db bun.IDB, query string, args ...any) T {
	t.Helper()
	var value T
	require.NoError(t, db.NewRaw(query, args...).Scan(t.Context(), &value))
	return value
}

// Exec runs a statement.
func Exec(t testing.TB, db bun.IDB, query string, args ...any) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), query, args...)
	require.NoError(t, err)
}

// Until waits for a condition that another process brings about, and that gives no signal.
// It asks less and less often, since on a busy machine the asking would slow down what it waits for.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	const firstPause, longestPause = 5 * time.Millisecond, 50 * time.Millisecond
	deadline := time.After(Patience)
	for pause := firstPause; !condition(); pause = min(pause*5/4, longestPause) {
		select {
		case <-deadline:
			require.FailNow(t, "gave up waiting until "+what)
		case <-time.After(pause):
		}
	}
}

// UntilSQL waits until a query returns true. A query that fails is asked again.
func UntilSQL(t testing.TB, db bun.IDB, query string, args ...any) {
	t.Helper()
	Until(t, query, func() bool {
		var done bool
		return db.NewRaw(query, args...).Scan(t.Context(), &done) == nil && done
	})
}

// Receive waits for a signal.
func Receive[T any](t testing.TB, signal <-chan T) T {
	t.Helper()
	return receiveWithin(t, Patience, signal)
}

func receiveWithin[T any](t testing.TB, patience time.Duration, signal <-chan T) T {
	t.Helper()
	select {
	case value := <-signal:
		return value
	case <-time.After(patience):
		require.FailNow(t, "gave up waiting for a signal")
		panic("unreachable")
	}
}
