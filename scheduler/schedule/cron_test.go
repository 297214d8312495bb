package schedule_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/scheduler/schedule"
)

// refusal returns what apply says of an expression, or "" if it takes it.
func refusal(expression string) string {
	var cron schedule.Cron
	if err := cmp.Or(cron.UnmarshalText([]byte(expression)), schedule.Cron(expression).CheckDialect()); err != nil {
		return err.Error()
	}
	return ""
}

func TestACronOfAnotherDialectIsRefusedWithItsSpellingHere(t *testing.T) {
	t.Parallel()
	for expression, want := range map[string]string{
		"0 12 * * ? *":           `as in AWS, but six fields begin with seconds here: write "0 12 * * *"`,
		"0/15 8 ? * 2-6 *":       `write "0/15 8 * * MON-FRI"`,
		"cron(0 18 ? * MON *)":   `write "0 18 * * MON"`,
		"0 12 1 * ? 2027":        `write "0 12 1 * *", and limit the years with start and end`,
		"0 0 11 ? * 5":           `write "0 0 11 * * THU" for Quartz's days, or "0 0 11 * * 5" for crontab's`,
		"0 11 ? * 1,2-6/2":       `write "0 11 * * SUN,MON-FRI/2"`,
		"0 15 10 ? * 7 *":        `as in Quartz: write "0 15 10 * * SAT"`,
		"0 0 9 L * ?":            "only other schedulers have",
		"0 0 9 15W * ?":          "only other schedulers have",
		"0 0 9 ? * 6#3":          "only other schedulers have",
		"H/15 * * * *":           "only other schedulers have",
		"? 9 * * *":              "write * for every value",
		"*-5 9 * * *":            "write its first number",
		"0 0 9 * * */2":          "name the days",
		"0 0 9 1-7 * MON":        "needs both in Spring",
		"0 9 */2 * 1":            `or "0 9 1-31/2 * 1" to fire on either`,
		"0 9 1-7 * */2":          `or "0 9 1-7 * 0-6/2" to fire on either`,
		"0 9 1,* * 1":            "match both or either",
		"0 9 * * * 2027":         "not a cron expression",
		"0 9 * JUL WED,THU,SUNL": "only other schedulers have",
	} {
		assert.Contains(t, refusal(expression), want, expression)
	}
}

func TestACronThatMeansTheSameElsewhereIsTaken(t *testing.T) {
	t.Parallel()
	for _, expression := range []string{
		"0 0 12 * * ?", "0 0/5 14 1 * ?", "0 0 11 ? * MON-FRI", "0 0 11 * * 5", "0 12 * * * *", "0 9 1,15 * 5", "0 9 1-31/2 * 1", "0 9 */2 * *",
		"0 9 * * */2", "0 9 */1 * 1", "0 9 * JUL WED,THU", "0/15 8 * * MON-FRI", "@weekly",
	} {
		assert.Empty(t, refusal(expression), expression)
	}
}

func TestAStoredCronOfAnotherDialectKeepsItsFireTimes(t *testing.T) {
	t.Parallel()
	for expression, want := range map[string]string{
		"0 12 * * ? *": "2027-01-04T00:12:00Z", "0 0 11 ? * 5": "2027-01-08T11:00:00Z", "0 9 */2 * 4": "2027-01-05T09:00:00Z",
	} {
		var rule schedule.Rule
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"cron": %q, "timezone": "UTC"}`, expression), &rule))
		times, err := rule.Times()
		require.NoError(t, err)
		assert.Equal(t, []string{want}, written(times.Coming(instant(t, "2027-01-04T00:00:00Z"), 1)), expression)
	}
}
