package zone

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMachinesZoneIsNamedOnlyWhereTheNameFitsItsClock(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		given       string
		clock, want Name
	}{
		{"America/New_York", "America/New_York", "America/New_York"},
		{"/usr/share/zoneinfo/Europe/Berlin", "Europe/Berlin", "Europe/Berlin"},
		{"../usr/share/zoneinfo/posix/Europe/Berlin", "Europe/Berlin", "Europe/Berlin"},
		{"/var/db/timezone/zoneinfo/Asia/Tokyo", "Asia/Tokyo", "Asia/Tokyo"},
		{"/usr/share/zoneinfo/Etc/UTC", "UTC", "UTC"},
		{"", "UTC", "UTC"},
		{"/etc/localtime", "UTC", "UTC"},
		{"/etc/localtime", "Europe/London", ""},
		{"/usr/share/zoneinfo/Etc/UTC", "Europe/Berlin", ""},
		{"CET-1CEST", "UTC", ""},
	} {
		clock, err := c.clock.Load()
		require.NoError(t, err)
		got, err := nameOf(c.given, clock, time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC))
		assert.Equal(t, c.want, got, c.given)
		assert.Equal(t, c.want == "", err != nil, c.given)
	}
}
