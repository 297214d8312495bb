package audience

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThresholds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		hold                      Hold
		before, entering, leaving int64
		first, held               bool
	}{
		{before: 100, leaving: 100},
		{before: 101, leaving: 101, held: true},
		{before: 1000, leaving: 300},
		{before: 1000, leaving: 301, held: true},
		{before: 0, entering: 1000},
		{before: 0, entering: 1001, held: true},
		{before: 0, entering: 1e6, first: true},
		{before: 2000, entering: 2000},
		{before: 2000, entering: 2001, held: true},
		{hold: Hold{MaxLeft: "5"}, before: 1e6, leaving: 5},
		{hold: Hold{MaxLeft: "5"}, before: 1e6, leaving: 6, held: true},
		{hold: Hold{MaxLeft: "4.1%"}, before: 3000, leaving: 123},
		{hold: Hold{MaxLeft: "4.1%"}, before: 3000, leaving: 124, held: true},
		{hold: Hold{MaxLeft: "none"}, before: 1e6, leaving: 1e6},
		{hold: Hold{MaxLeft: "none"}, before: 1, entering: 1001, held: true},
		{hold: Hold{MaxEntered: "0"}, before: 1, entering: 1, held: true},
		{hold: Hold{MaxEntered: "0"}, entering: 1, first: true},
		{hold: Hold{MaxEntered: "250%"}, before: 2, entering: 5},
		{hold: Hold{MaxEntered: "250%"}, before: 2, entering: 6, held: true},
		{hold: Hold{MaxEntered: "none"}, before: 1, entering: 1e6},
	} {
		reason := c.hold.reason(diff{before: c.before, Entering: c.entering, Leaving: c.leaving}, c.first)
		assert.Equal(t, c.held, reason != "", "%+v: %s", c, reason)
	}
}
