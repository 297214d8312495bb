// Package schedule says when a resource fires. It keeps no state and reads no clock.
package schedule

import (
	"strings"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
)

// MaxAfter is the most resources that one may follow.
const MaxAfter = 100

// Rule is the schedule of a resource.
type Rule struct {
	Cron  Cron            `json:"cron,omitempty"`
	Every timing.Duration `json:"every,omitempty"`
	At    timing.Moment   `json:"at,omitempty"`
	// Continuous keeps a run going at all times.
	Continuous bool `json:"continuous,omitempty"`
	// After lists the resources whose runs must have ended. With fire times, it is checked at each of them. Without, such an end fires the
	// rule.
	After  []string        `json:"after,omitempty"`
	When   When            `json:"when,omitempty"`
	Within timing.Duration `json:"within,omitempty"`

	Timezone zone.Name     `json:"timezone,omitempty"`
	Start    timing.Moment `json:"start,omitempty"`
	End      timing.Moment `json:"end,omitempty"`
	Calendar string        `json:"calendar,omitempty"`
	Window   timing.Window `json:"window,omitempty"`
	Overlap  Overlap       `json:"overlap,omitempty"`
	Missed   Missed        `json:"missed,omitempty"`
	Paused   *bool         `json:"paused,omitempty"`
}

// Timed reports whether the rule has fire times.
func (r Rule) Timed() bool { return r.Cron != "" || r.Every != "" || r.At != "" }

// IsPaused reports whether Paused is set and true.
func (r Rule) IsPaused() bool { return r.Paused != nil && *r.Paused }

// SameTimes reports whether two rules have the same fire times, ignoring their calendars.
func (r Rule) SameTimes(o Rule) bool {
	return r.Cron == o.Cron && r.Every == o.Every && r.At == o.At && r.Timezone == o.Timezone && r.Start == o.Start && r.End == o.End
}

// String describes the rule in one line, omitting the fields that are not set.
func (r Rule) String() string {
	var parts []string
	if r.Continuous {
		parts = append(parts, "continuous")
	}
	for _, part := range [][2]string{
		{"", string(r.Cron)},
		{"every ", string(r.Every)},
		{"at ", string(r.At)},
		{"after ", strings.Join(r.After, ", ")},
		{"when ", string(r.When)},
		{"within ", string(r.Within)},
		{"from ", string(r.Start)},
		{"to ", string(r.End)},
		{"calendar ", r.Calendar},
		{"window ", string(r.Window)},
		{"overlap ", string(r.Overlap)},
		{"missed ", string(r.Missed)},
	} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	return strings.Join(parts, " · ")
}

// Check reports the combinations of fields that are not valid.
func (r Rule) Check(problem func(field, format string, args ...any)) {
	start, _ := r.Start.In(time.UTC)
	_, end := r.End.In(time.UTC)
	if times, err := r.Times(); err == nil {
		start, end = times.start, times.end
	}
	switch every := r.Every.Value(); {
	case r.Cron != "" && r.Every != "", r.At != "" && (r.Cron != "" || r.Every != ""):
		problem("", "choose one of cron, every and at")
	case r.Continuous && (r.Timed() || len(r.After) > 0 || r.Overlap != "" || r.Missed != ""):
		problem("", "one that is continuous has no firings, and takes only window, timezone and paused")
	case !r.Timed() && len(r.After) == 0 && r.Window == "" && !r.Continuous:
		problem("", "it would never fire: give it cron, every, at or after")
	case !r.Timed() && len(r.After) == 0 && (r.Calendar != "" || r.Start != "" || r.End != ""):
		problem("", "calendar, start and end are about firings, and it has none: a window holds on every day")
	case every%time.Second != 0:
		problem("every", "it must be a whole number of seconds")
	case !end.IsZero() && end.Before(start):
		problem("end", "it is before start, so the schedule would never fire")
	case len(r.After) > MaxAfter:
		problem("after", "it may name at most %d resources", MaxAfter)
	case len(r.After) == 0 && r.When != "":
		problem("when", "it is about the resources in after, and there are none")
	case len(r.After) == 0 && r.Within != "":
		problem("within", "it is about the resources in after, and there are none")
	}
}

// Overlap says what a firing does while a run of its resource has not ended.
type Overlap string

// The policies for an overlap. The first is the default, except that a schedule with only after keeps one run waiting.
const (
	SkipOverlap Overlap = "skip"
	Queue       Overlap = "queue"
	Replace     Overlap = "replace"
)

// UnmarshalText refuses an unknown value.
func (o *Overlap) UnmarshalText(text []byte) error {
	return fault.ParseChoice(o, text, SkipOverlap, Queue, Replace)
}

// Missed says which firings are caught up when no scheduler saw them in time.
type Missed string

// The policies for missed firings. The first is the default.
const (
	Latest     Missed = "latest"
	All        Missed = "all"
	SkipMissed Missed = "skip"
)

// UnmarshalText refuses an unknown value.
func (m *Missed) UnmarshalText(text []byte) error {
	return fault.ParseChoice(m, text, Latest, All, SkipMissed)
}

// When says how a run must have ended for what follows it to start.
type When string

// The conditions. The first is the default.
const (
	Success  When = "success"
	Finished When = "finished"
)

// UnmarshalText refuses an unknown value.
func (w *When) UnmarshalText(text []byte) error { return fault.ParseChoice(w, text, Success, Finished) }

// Met reports whether a run with the given status meets the condition. A cancelled run does not count as finished.
func (w When) Met(status models.RunStatus) bool {
	return status == models.RunSucceeded || w == Finished && status.Ended() && status != models.RunCancelled
}
