package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/sluice/sluice/internal/platform/zone"
)

// Cron is an expression of five fields, or six with seconds first, or a word such as @daily.
type Cron string

// UnmarshalText refuses an expression that is malformed, or that never fires.
func (c *Cron) UnmarshalText(text []byte) error {
	if _, err := Cron(text).parse(); err != nil {
		return cmp.Or(Cron(text).CheckDialect(), err)
	}
	*c = Cron(text)
	return nil
}

func (c Cron) parse() (*cron.SpecSchedule, error) {
	if strings.Contains(string(c), "TZ=") {
		return nil, errors.New("put the zone in timezone, not in the cron expression")
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	parsed, err := parser.Parse(sundayAsZero(string(c)))
	if err != nil {
		return nil, fmt.Errorf("%q is not a cron expression such as \"0 9 * * *\": %w", string(c), err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("%q is an interval, not a cron expression such as \"*/15 * * * *\"", string(c))
	}
	if min(spec.Second, spec.Minute, spec.Hour, spec.Dom, spec.Month, spec.Dow) == 0 { // as the library takes a lone comma
		return nil, fmt.Errorf("%q never fires: a field is empty", string(c))
	}
	if step, found := oversizedStep(string(c)); found {
		return nil, fmt.Errorf("the step in %s is longer than its field, which starts anew each time round: for an interval, use every", step)
	}
	spec.Location = time.UTC
	if spec.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("%q never fires: there is no such date", string(c))
	}
	return spec, nil
}

// oversizedStep finds a step that is longer than its field, as in */90 for minutes. The library would treat that as hourly.
func oversizedStep(expression string) (step string, found bool) {
	fields := strings.Fields(expression)
	spans := []int{60, 60, 24, 31, 12, 7}
	for i, field := range fields {
		for part := range strings.SplitSeq(field, ",") {
			_, step, _ := strings.Cut(part, "/")
			if n, _ := strconv.Atoi(step); n > spans[len(spans)-len(fields)+i] { // 0 where there is no step
				return part, true
			}
		}
	}
	return "", false
}

// sundayAsZero rewrites the weekday 7, and a range that ends on Sunday, which crontabs take and the library does not.
func sundayAsZero(expression string) string {
	fields := strings.Fields(expression)
	if len(fields) >= 5 {
		days := strings.Split(fields[len(fields)-1], ",")
		for i, day := range days {
			if from, ok := strings.CutSuffix(strings.Replace(strings.ToLower(day), "-sun", "-7", 1), "-7"); from == "7" || strings.EqualFold(day, "sun-sun") {
				days[i] = "0"
			} else if ok {
				days[i] = from + "-6,0"
			}
		}
		fields[len(fields)-1] = strings.Join(days, ",")
	}
	return strings.Join(fields, " ")
}

// everyHour is the library's bit set of all 24 hours.
const everyHour = 1<<24 - 1

// nextByCron returns the first fire time after t. It gives the library only wall-clock times, because the library drops a time that a clock
// change skips, and returns a repeated time twice. Here a skipped time fires at the end of the gap. A repeated time fires once, unless the
// expression matches every hour: then the repeated hour fires like any other.
func nextByCron(spec *cron.SpecSchedule, location *time.Location, t time.Time) time.Time {
	next := nextFirstOccurrence(spec, location, t)
	if spec.Hour&everyHour != everyHour {
		return next
	}
	// Only the two nearest clock changes matter. A time that a later change repeats first occurs after t too, and that comes sooner.
	lastChange, nextChange := t.In(location).ZoneBounds()
	for _, change := range []time.Time{lastChange, nextChange} {
		if again, found := nextSecondOccurrence(spec, change, t); found && again.Before(next) {
			return again
		}
	}
	return next
}

// nextFirstOccurrence returns the first instant after t at which the clocks reach a matching time that they have not shown before.
func nextFirstOccurrence(spec *cron.SpecSchedule, location *time.Location, t time.Time) time.Time {
	for wall := spec.Next(zone.Wall(t, location)); !wall.IsZero(); wall = spec.Next(wall) {
		if next := zone.Reached(wall, location); next.After(t) {
			return next
		}
	}
	return time.Time{}
}

// nextSecondOccurrence returns the first instant after t at which the clocks repeat a matching time because of that change.
func nextSecondOccurrence(spec *cron.SpecSchedule, change, t time.Time) (next time.Time, found bool) {
	from, last := zone.Wall(change, change.Location()), zone.Wall(change.Add(-time.Second), change.Location())
	if change.IsZero() || last.Before(from) || t.Sub(change) >= last.Sub(from) {
		return next, false
	}
	wall := spec.Next(from.Add(max(t.Sub(change), -time.Second)))
	return change.Add(wall.Sub(from)), !wall.IsZero() && !wall.After(last)
}
