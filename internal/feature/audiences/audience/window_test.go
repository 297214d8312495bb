package audience_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestNoCallIsMadeOutsideTheWindowAndTheNextFinishesTheRun(t *testing.T) {
	t.Parallel()
	const members = 300
	s := newSite(t, members)
	s.workers(2)
	// It is closed for three seconds a day, from before the limit can have let all through.
	closes := time.Now().UTC().Add(8 * time.Second).Truncate(time.Second)
	opens := closes.Add(3 * time.Second)
	s.apply(leads, limitOf("calls: 20, per: 500ms"), audienceOf(`onEnter: [{action: http, with: {url: $URL, limit: api}}]`,
		fmt.Sprintf(`schedule: {window: "%s-%s", timezone: UTC}`, opens.Format(time.TimeOnly), closes.Format(time.TimeOnly))))
	result := s.Run(0, "run", "audience/hot", "--json")
	assert.Equal(t, members, testbed.JSON[report](t, result).Delivered)
	assert.Contains(t, result.Stderr, "the work waits for its window")

	calls := s.take()
	assert.ElementsMatch(t, each("entered %d", 1, members), names(calls), "and none was cut off, to be sent again")
	require.True(t, calls[0].at.Before(closes) && calls[len(calls)-1].at.After(opens), "the window did not close in mid-delivery")
	for _, c := range calls {
		require.False(t, c.at.After(closes) && c.at.Before(opens), "%s came %s after the window had closed", c, c.at.Sub(closes))
	}
}
