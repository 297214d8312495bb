package console

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/audience"
	"github.com/sluice/sluice/internal/schedule"
)

var simpleCron = regexp.MustCompile(`^(\d\d?) (\d\d?|\*) \* \* (\*|1-5|[0-6])$`)

// repeat is a schedule as people say it.
type repeat struct {
	// Every is one of Choices.
	Every, Time, Weekday string
	Cron, Zone           string
	// Rest is what the schedule says that the builder has no control for, and keeps.
	Rest string
}

// Choices has other only for a schedule that has no cron.
func (r repeat) Choices() []string {
	return including([]string{"never", "hour", "day", "weekday", "week", "cron"}, r.Every)
}

// Scheduled reports whether the audience has a page of firings, as far as the draft shows.
func (b *builder) Scheduled() bool { return b.Version > 0 && b.Spec.Schedule != nil }

// Repeat is the draft's schedule.
func (b *builder) Repeat() repeat {
	r := repeat{Every: "never", Time: "09:00", Weekday: "1", Cron: "0 9 * * *"}
	if b.Spec.Schedule == nil {
		return r
	}
	r.Every, r.Cron, r.Zone = "cron", string(b.Spec.Schedule.Cron), string(b.Spec.Schedule.Timezone)
	rest := *b.Spec.Schedule
	rest.Cron = ""
	if r.Rest = rest.String(); r.Cron == "" {
		r.Every, r.Cron = "other", "0 9 * * *"
		return r
	}
	parts := simpleCron.FindStringSubmatch(r.Cron)
	if parts == nil || b.form.Get("every") == "cron" || parts[2] == "*" && r.Cron != "0 * * * *" {
		return r
	}
	minute, _ := strconv.Atoi(parts[1]) // digits
	hour, err := strconv.Atoi(parts[2])
	if err != nil {
		r.Every = "hour"
		return r
	}
	r.Every, r.Time = cmp.Or(map[string]string{"*": "day", "1-5": "weekday"}[parts[3]], "week"), fmt.Sprintf("%02d:%02d", hour, minute)
	if r.Every == "week" {
		r.Weekday = parts[3]
	}
	return r
}

// readSchedule reads the holds too. What is not valid stays as it was, with a problem.
func (b *builder) readSchedule() {
	r := b.Repeat()
	before := r
	for name, into := range map[string]*string{"every": &r.Every, "time": &r.Time, "weekday": &r.Weekday, "cron": &r.Cron, "zone": &r.Zone} {
		b.take(name, into)
	}
	at, _ := time.Parse("15:04", r.Time) // the input takes only times, and blank is midnight
	daily := fmt.Sprintf("%d %d * * ", at.Minute(), at.Hour())
	cron := map[string]string{"hour": "0 * * * *", "day": daily + "*", "weekday": daily + "1-5", "week": daily + r.Weekday, "cron": r.Cron}[r.Every]
	if r.Every == "never" {
		b.Spec.Schedule = nil
	} else if r != before {
		b.Spec.Schedule = cmp.Or(b.Spec.Schedule, &schedule.Rule{Cron: "0 9 * * *"})
		if r.Every != "other" {
			b.Spec.Schedule.Every, b.Spec.Schedule.At = "", ""
			b.check(b.Spec.Schedule.Cron.UnmarshalText([]byte(cron)))
		}
		b.check(b.Spec.Schedule.Timezone.UnmarshalText([]byte(r.Zone)))
	}
	for name, into := range map[string]*audience.Threshold{"maxLeft": &b.Spec.Hold.MaxLeft, "maxEntered": &b.Spec.Hold.MaxEntered} {
		if given := string(*into); b.take(name, &given) && given == "" {
			*into = ""
		} else if given != "" {
			b.check(into.UnmarshalText([]byte(given)))
		}
	}
}

func (b *builder) check(err error) {
	if err != nil {
		b.Problems = append(b.Problems, err.Error())
	}
}
