package timing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/timing"
)

func TestSpanIsTheOpeningThatHoldsATimeOrTheNext(t *testing.T) {
	t.Parallel()
	for _, test := range [][3]string{
		{"09:00-18:00", "2027-01-04T08:59:59-05:00", "01-04 09:00 -05 to 01-04 18:00 -05"},
		{"9:00 – 18:00", "2027-01-04T17:59:59-05:00", "01-04 09:00 -05 to 01-04 18:00 -05"},
		{"09:00-18:00", "2027-01-04T18:00:00-05:00", "01-05 09:00 -05 to 01-05 18:00 -05"},
		{"22:00-06:00", "2027-01-04T05:00:00-05:00", "01-03 22:00 -05 to 01-04 06:00 -05"},
		{"22:00-06:00", "2027-01-04T23:00:00-05:00", "01-04 22:00 -05 to 01-05 06:00 -05"},
		{"18:00-24:00", "2027-01-04T19:00:00-05:00", "01-04 18:00 -05 to 01-05 00:00 -05"},
		{"22:00-02:30", "2027-03-14T01:00:00-05:00", "03-13 22:00 -05 to 03-14 03:00 -04"},
		{"02:10-02:50", "2027-03-14T01:00:00-05:00", "03-15 02:10 -04 to 03-15 02:50 -04"},
	} {
		var window timing.Window
		require.NoError(t, window.UnmarshalText([]byte(test[0])))
		now, err := time.Parse(time.RFC3339, test[1])
		require.NoError(t, err)
		opens, closes := window.In("America/New_York").Span(now)
		assert.Equal(t, test[2], opens.Format("01-02 15:04 -07")+" to "+closes.Format("01-02 15:04 -07"), test)
	}
	for _, always := range []timing.Window{"", "00:00-24:00"} {
		_, closes := always.In("UTC").Span(time.Now())
		assert.Zero(t, closes)
	}
}

func TestWhatIsNoWindowIsRefused(t *testing.T) {
	t.Parallel()
	for text, why := range map[string]string{"9-18": "not a window", "09:60-18:00": "not a window", "24:00-06:00": "not a window", "09:00-25:00": "not a window", "09:00-09:00": "never open"} {
		require.ErrorContains(t, new(timing.Window).UnmarshalText([]byte(text)), why, text)
	}
}
