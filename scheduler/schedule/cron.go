package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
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

// These are the indexes of the fields, counted from the minute.
const (
	dayField     = 2
	monthField   = 3
	weekdayField = 4
)

var (
	// weekdayNumber finds a number that is a weekday, and not a step.
	weekdayNumber = regexp.MustCompile(`(^|[,-])\d+`)
	// extension finds Quartz's L, W and #, Jenkins's H, and OpenBSD's ~, in a way that JUL, WED and THU do not match.
	extension = regexp.MustCompile(`(?i)(^|[\s,])(\d*(L|W|LW)|H|(MON|TUE|WED|THU|FRI|SAT|SUN)L)\b|[#~]`)
)

// CheckDialect refuses an expression that is written for another scheduler, and would fire at other times there or has
// no meaning here. The error gives the spelling that Sluice takes.
//
// Reading an expression does not call it, so that a stored schedule always opens and keeps its fire times.
func (c Cron) CheckDialect() error {
	if problem := dialectProblem(string(c)); problem != "" {
		return fmt.Errorf("%q %s", string(c), problem)
	}
	return nil
}

func dialectProblem(expression string) string {
	if wrapped, ok := strings.CutPrefix(expression, "cron("); ok {
		expression = strings.TrimSuffix(wrapped, ")")
	}
	fields := strings.Fields(expression)
	switch {
	case extension.MatchString(expression):
		return "has an L, W, #, H or ~, which only other schedulers have: write the numbers themselves, or use a calendar"
	case len(fields) == 7:
		return "ends in a year, as in Quartz: " + rewriteAdvice(fields[:6], fields[6])
	case len(fields) == 6 && (fields[dayField] == "?" || fields[weekdayField] == "?"):
		return "has minutes first and a year last, as in AWS, but six fields begin with seconds here: " + rewriteAdvice(fields[:5], fields[5])
	case len(fields) == 5 || len(fields) == 6:
		return fieldProblem(fields)
	}
	return ""
}

// fieldProblem checks five fields, or six with seconds first.
func fieldProblem(fields []string) string {
	seconds, rest := fields[:len(fields)-5], fields[len(fields)-5:]
	day, weekday := rest[dayField], rest[weekdayField]
	with := func(day, weekday string) string {
		return strings.Join(slices.Concat(seconds, rest[:dayField], []string{day, rest[monthField], weekday}), " ")
	}
	all := strings.Join(fields, " ")
	switch {
	case strings.Contains(all, "*-"):
		return "has a range that begins with *: write its first number"
	case strings.Contains(with(strings.TrimPrefix(day, "?"), strings.TrimPrefix(weekday, "?")), "?"):
		return "has a ? that is not the day of the month or of the week: write * for every value"
	case day == "?" && weekdayNumber.MatchString(weekday):
		return fmt.Sprintf("numbers a weekday beside a ?, as Quartz does, where Sunday is 1 and not 0: write %q for Quartz's days, or %q for crontab's",
			with("*", namedWeekdays(weekday)), with("*", weekday))
	case len(seconds) > 0 && strings.Contains(weekday, "*/") && !everyDay(weekday):
		return "has a step of weekdays, which Spring counts from Monday and Quartz from Sunday: name the days, as in MON,WED,FRI"
	case day == "*" || day == "?" || weekday == "*" || weekday == "?":
		return ""
	case len(seconds) > 0 && !everyDay(day) && !everyDay(weekday):
		return "restricts the day of both the month and the week, which needs both in Spring and either in crontab: " +
			"write * for one of them, or leave the seconds out to fire on either"
	case (day[0] == '*' || weekday[0] == '*') != (everyDay(day) || everyDay(weekday)):
		return fmt.Sprintf("has a * in a day field while it restricts both, which changes in crontab whether a day must match both or either: "+
			"write * alone for one of them, or %q to fire on either", with(strings.ReplaceAll(day, "*", "1-31"), strings.ReplaceAll(weekday, "*", "0-6")))
	}
	return ""
}

// everyDay reports whether the library takes a day field as unrestricted.
func everyDay(field string) bool {
	return slices.ContainsFunc(strings.Split(field, ","), func(part string) bool { return part == "*" || part == "*/1" })
}

// rewriteAdvice says how to write a Quartz or AWS expression, which is given without its year. Both count Sunday as 1.
func rewriteAdvice(fields []string, year string) string {
	last := len(fields) - 1
	expression := strings.Join(fields[:last], " ") + " " + namedWeekdays(fields[last])
	advice := fmt.Sprintf("write %q", strings.ReplaceAll(expression, "?", "*"))
	if year != "*" {
		advice += ", and limit the years with start and end"
	}
	return advice
}

// namedWeekdays replaces the numbers in a field of weekdays by names, counting Sunday as 1.
func namedWeekdays(field string) string {
	names := []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}
	return weekdayNumber.ReplaceAllStringFunc(field, func(found string) string {
		digits := strings.TrimLeft(found, ",-")
		if n, _ := strconv.Atoi(digits); n >= 1 && n <= len(names) {
			return strings.TrimSuffix(found, digits) + names[n-1]
		}
		return found
	})
}
