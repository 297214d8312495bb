package rule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/zone"
)

func dateAt(t *testing.T, name zone.Name, now, value string) string {
	t.Helper()
	location, err := name.Load()
	require.NoError(t, err)
	fired, err := time.Parse(time.RFC3339, now)
	require.NoError(t, err)
	condition, err := rule.Resolve(tree(t, leaf("seen", ">=", value)), fields, rule.Clock{Now: fired, Zone: location})
	require.NoError(t, err)
	return condition.Values[0]
}

func TestRelativeDates(t *testing.T) {
	t.Parallel()
	// Each is the fire time, the anchor, the offset, its unit, and the date.
	for name, lines := range map[zone.Name][]string{
		"Asia/Shanghai": {
			"2025-03-01T17:00:00Z now 0 day 2025-03-02T01:00:00+08:00",
			"2025-03-01T17:00:00Z now -90 minutes 2025-03-01T23:30:00+08:00",
			"2025-03-01T17:00:00Z startOfDay -7 day 2025-02-23T00:00:00+08:00",
			"2025-03-01T17:00:00Z endOfDay -1 Second 2025-03-02T23:59:58.999999+08:00",
			"2024-12-31T17:00:00Z startOfYear 0 day 2025-01-01T00:00:00+08:00",
		},
		"UTC": {
			"2025-03-02T12:00:00Z startOfWeek 0 day 2025-02-24T00:00:00Z", // a Sunday
			"2025-03-03T00:00:00Z startOfWeek 0 day 2025-03-03T00:00:00Z",
			"2025-03-02T12:00:00Z endOfWeek 1 week 2025-03-09T23:59:59.999999Z",
			"2025-03-31T12:00:00Z now -1 month 2025-02-28T12:00:00Z",
			"2024-02-29T12:00:00Z startOfDay 1 year 2025-02-28T00:00:00Z",
			"2025-03-31T12:00:00Z startOfMonth -13 month 2024-02-01T00:00:00Z",
			"2025-02-10T12:00:00Z endOfMonth 1 month 2025-03-31T23:59:59.999999Z",
			"2025-01-31T12:00:00Z endOfMonth -11 month 2024-02-29T23:59:59.999999Z",
			"2025-02-10T12:00:00Z endOfMonth -1 day 2025-02-27T23:59:59.999999Z",
			"2024-02-29T12:00:00Z endOfYear -1 year 2023-12-31T23:59:59.999999Z",
			"2025-03-30T12:00:00Z endOfDay -1 month 2025-02-28T23:59:59.999999Z",
			"2025-02-28T12:00:00Z endOfDay 1 month 2025-03-28T23:59:59.999999Z",
			"2025-03-26T12:00:00Z endOfWeek -1 month 2025-02-28T23:59:59.999999Z",
		},
		"America/New_York": {
			"2025-03-09T16:00:00Z now -1 day 2025-03-08T12:00:00-05:00",
			"2025-03-09T16:00:00Z now -24 hour 2025-03-08T11:00:00-05:00",
			"2025-03-09T16:00:00Z endOfDay 0 day 2025-03-09T23:59:59.999999-04:00",
			"2025-03-10T06:30:00Z now -1 day 2025-03-09T03:30:00-04:00", // 02:30 is skipped
			"2025-11-02T06:30:00Z now 0 day 2025-11-02T01:30:00-05:00",  // the second 01:30
			"2025-11-02T06:30:00Z now -1 hour 2025-11-02T01:30:00-04:00",
		},
		"America/Sao_Paulo": {"2018-11-04T15:00:00Z startOfDay 0 day 2018-11-04T01:00:00-02:00"}, // a day with no midnight
	} {
		for _, line := range lines {
			f := strings.Fields(line)
			value := fmt.Sprintf(`{"mode": "relative", "anchor": %q, "offset": %s, "unit": %q}`, f[1], f[2], f[3])
			assert.Equal(t, f[4], dateAt(t, name, f[0], value), line)
		}
	}
}

func TestADateWithoutAZoneIsInTheClocks(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		`"2025-03-01"`:                     "2025-03-01T00:00:00+08:00",
		`" 2025/3/1 09:05 "`:               "2025-03-01T09:05:00+08:00",
		`"2025-03-01T09:05:06.1234567"`:    "2025-03-01T09:05:06.123456+08:00",
		`"2025-03-01 09:05:06z"`:           "2025-03-01T17:05:06+08:00",
		`"1800-01-01"`:                     "1799-12-31T15:54:17Z",
		`{"offset": "-1", "unit": "week"}`: "2025-05-25T08:00:00+08:00",
	} {
		assert.Equal(t, want, dateAt(t, "Asia/Shanghai", "2025-06-01T00:00:00Z", value), value)
	}
}
