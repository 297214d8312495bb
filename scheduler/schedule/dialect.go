package schedule

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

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
