package audiences

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/scheduler/schedule"
)

const defaultCron = "0 9 * * *"

var simpleCron = regexp.MustCompile(`^(\d\d?) (\d\d?|\*) \* \* (\*|1-5|[0-6])$`)

// repeat is a schedule's fire times as people say them.
type repeat struct {
	// Every is one of RepeatChoices.
	Every, Time, Weekday, Cron string
}

func (r repeat) cron() string {
	at, _ := time.Parse("15:04", r.Time) // the input takes only times, and blank is midnight
	daily := fmt.Sprintf("%d %d * * ", at.Minute(), at.Hour())
	return map[string]string{"hour": "0 * * * *", "day": daily + "*", "weekday": daily + "1-5", "week": daily + r.Weekday, "cron": r.Cron}[r.Every]
}

func hasFirings(s *schedule.Rule) bool { return s != nil && (s.Timed() || len(s.After) > 0) }

// Scheduled reports whether the audience has a page of firings, as far as the draft shows.
func (b *builder) Scheduled() bool { return b.Version > 0 && b.Spec.Schedule != nil }

// Rest describes the parts of the schedule that the builder has no input for. A save keeps them.
func (b *builder) Rest() string {
	if b.Spec.Schedule == nil || b.ByHand {
		return ""
	}
	rest := *b.Spec.Schedule
	rest.Cron, rest.Window = "", ""
	return rest.String()
}

// Repeat is when the draft fires.
func (b *builder) Repeat() repeat {
	r := b.scheduledRepeat()
	if b.ByHand {
		r.Every = "never"
	}
	return r
}

func (b *builder) scheduledRepeat() repeat {
	r := repeat{Every: "never", Time: "09:00", Weekday: "1", Cron: defaultCron}
	if !hasFirings(b.Spec.Schedule) {
		return r
	}
	if b.Spec.Schedule.Cron == "" {
		r.Every = "other"
		return r
	}
	r.Every, r.Cron = "cron", string(b.Spec.Schedule.Cron)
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

// RepeatChoices lists the choices of how often to fire. It has "other" only for a schedule that fires without a cron.
func (b *builder) RepeatChoices() []string {
	return withChosen([]string{"never", "hour", "day", "weekday", "week", "cron"}, b.scheduledRepeat().Every)
}

// readSchedule changes only the fields whose inputs were changed. An invalid input leaves its field as it was, and adds a problem.
func (b *builder) readSchedule() {
	before, r := b.scheduledRepeat(), b.Repeat()
	for name, into := range map[string]*string{"every": &r.Every, "time": &r.Time, "weekday": &r.Weekday, "cron": &r.Cron} {
		b.readText(name, into)
	}
	b.ByHand = r.Every == "never" && hasFirings(b.Spec.Schedule)
	if cron := r.cron(); cron != "" && r != before {
		b.Spec.Schedule = cmp.Or(b.Spec.Schedule, &schedule.Rule{})
		b.Spec.Schedule.Every, b.Spec.Schedule.At, b.Spec.Schedule.Cron = "", "", cmp.Or(b.Spec.Schedule.Cron, defaultCron)
		b.addProblem(b.Spec.Schedule.Cron.UnmarshalText([]byte(cron)))
	}
	if s := b.Spec.Schedule; s != nil {
		readChecked(b, "zone", &s.Timezone)
		readChecked(b, "window", &s.Window)
		if paused := strconv.FormatBool(s.IsPaused()); b.readText("paused", &paused) {
			s.Paused = new(paused == "true")
		}
	}
}

func (b *builder) readHold() {
	for name, into := range map[string]*audience.Threshold{"maxLeft": &b.Spec.Hold.MaxLeft, "maxEntered": &b.Spec.Hold.MaxEntered} {
		readChecked(b, name, into)
	}
}

func (p pages) defaultZone(v *console.Visit) (zone.Name, error) {
	return installation.Timezone(v.Context, v.DB, p.Audiences.Timezone)
}

// scheduleToSave returns the draft's schedule, without its firings if the audience is to run only by hand. A window then stays, with
// the zone and the pause. Without a window there can be no schedule, so it also returns a zone that would be lost.
func (b *builder) scheduleToSave(defaultZone zone.Name) (_ *schedule.Rule, lost zone.Name) {
	if b.Spec.Schedule == nil {
		return nil, ""
	}
	s := *b.Spec.Schedule
	if s.Timezone = cmp.Or(s.Timezone, defaultZone); b.ByHand {
		s = schedule.Rule{Window: s.Window, Timezone: s.Timezone, Paused: s.Paused}
	}
	switch {
	case hasFirings(&s) || s.Window != "":
		return &s, ""
	case s.Timezone == defaultZone:
		return nil, ""
	default:
		return nil, s.Timezone
	}
}

// readChecked is readText for a type that validates its text. A blank input leaves the field out.
func readChecked[T ~string, P interface {
	*T
	UnmarshalText([]byte) error
}](b *builder, name string, into P) {
	given := string(*into)
	if changed := b.readText(name, &given); changed && given == "" {
		*into = ""
	} else if changed {
		b.addProblem(into.UnmarshalText([]byte(given)))
	}
}

func (b *builder) addProblem(err error) {
	if err != nil {
		b.Problems = append(b.Problems, err.Error())
	}
}
