package rule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/zone"
)

func TestADayAloneIsThatWholeDay(t *testing.T) {
	t.Parallel()
	spelled := strings.NewReplacer("T00:00:00+08:00", " begins", "T23:59:59.999999+08:00", " ends", "2025-", "")
	for text, want := range map[string]string{
		leaf("seen", "=", `"2025-12-25"`):                                     "all(seen>=12-25 begins, seen<=12-25 ends)",
		leaf("seen", "!=", `"2025/12/25"`):                                    "not all(seen>=12-25 begins, seen<=12-25 ends)",
		leaf("seen", "<", `"2025-12-25"`):                                     "seen<12-25 begins",
		leaf("seen", "<=", `"2025-12-25"`):                                    "seen<=12-25 ends",
		leaf("seen", ">", `"2025-12-25"`):                                     "seen>12-25 ends",
		leaf("seen", ">=", `"2025-12-25"`):                                    "seen>=12-25 begins",
		leaf("seen", "<=", `"2025-12-25 00:00"`):                              "seen<=12-25 begins",
		leaf("seen", "notBetween", `"2025-12-01,2025-12-25"`):                 "not all(seen>=12-01 begins, seen<=12-25 ends)",
		leaf("seen", "=", `{"anchor": "today", "offset": -1, "unit": "day"}`): "all(seen>=02-28 begins, seen<=02-28 ends)",
		leaf("seen", "<=", `{"anchor": "startOfDay"}`):                        "seen<=03-01 begins",

		leaf("seen", "in", `"2025-12-25, 2025-12-01, 2025-06-01 00:00, 2025-12-24, 2025-12-25"`): "any(seen=06-01 begins, " +
			"all(seen>=12-01 begins, seen<=12-01 ends), all(seen>=12-24 begins, seen<=12-25 ends))",
	} {
		assert.Equal(t, want, spelled.Replace(resolved(t, text)), text)
	}
}

func TestADayFollowsTheClocks(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		zone             zone.Name
		day, first, last string
	}{
		{"America/New_York", "2025-03-09", "00:00:00-05:00", "23:59:59.999999-04:00"},
		{"America/New_York", "2025-11-02", "00:00:00-04:00", "23:59:59.999999-05:00"},
		{"America/Santiago", "2024-09-08", "01:00:00-03:00", "23:59:59.999999-03:00"}, // it has no midnight
		{"America/Santiago", "2024-04-06", "00:00:00-03:00", "23:59:59.999999-04:00"}, // its last hour comes twice
		{"America/Havana", "2024-11-03", "00:00:00-04:00", "23:59:59.999999-05:00"},   // its first hour comes twice
		{"UTC", "9999-12-31", "00:00:00Z", "23:59:59.999999Z"},
	} {
		location, err := test.zone.Load()
		require.NoError(t, err)
		condition, err := rule.Resolve(tree(t, leaf("seen", "=", `"`+test.day+`"`)), fields, rule.Clock{Zone: location})
		require.NoError(t, err)
		assert.Equal(t, "all(seen>="+test.day+"T"+test.first+", seen<="+test.day+"T"+test.last+")", rule.Compile(condition, prose{}))
	}
}

func TestOnlySeparateDaysOfAListCountAsRules(t *testing.T) {
	t.Parallel()
	resolve := func(apart int) error {
		days := make([]string, rule.MaxNodes+1)
		for i := range days {
			days[i] = clock.Now.AddDate(0, 0, i*apart).Format(time.DateOnly)
		}
		_, err := rule.Resolve(tree(t, leaf("seen", "in", `"`+strings.Join(days, ",")+`"`)), fields, clock)
		return err
	}
	require.NoError(t, resolve(1))
	require.ErrorContains(t, resolve(2), "over the limit")
}
