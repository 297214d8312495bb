package resource

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// DefaultMaxRejected is how many rejected rows a file may have and still merge, where no policy says.
const DefaultMaxRejected = 1000

const maxNotifyChannels = 20

// Runnable is what the spec of every runnable kind embeds.
type Runnable struct {
	Schedule *schedule.Rule `json:"schedule,omitempty"`
	Policy   Policy         `json:"policy,omitzero"`
}

// RunnableOf reads that part of any resource's spec.
func RunnableOf(r *models.Resource) (runnable Runnable, err error) {
	err = json.Unmarshal(r.Spec, &runnable)
	return runnable, err
}

// Policy says how a resource's tasks are run.
type Policy struct {
	Timeout     timing.Duration `json:"timeout,omitempty"`
	Retry       *Retry          `json:"retry,omitempty"`
	Priority    *int            `json:"priority,omitempty"`
	MaxRejected *int            `json:"maxRejected,omitempty"`
	Workers     engine.Label    `json:"workers,omitempty"`
	LogLevel    LogLevel        `json:"logLevel,omitempty"`
	Notify      []Notify        `json:"notify,omitempty"`
}

// Retry says what follows a failed attempt.
type Retry struct {
	Max   *int            `json:"max,omitempty"`
	Delay timing.Duration `json:"delay,omitempty"`
}

// Notify says which occasions a channel is notified of.
type Notify struct {
	Channel string `json:"channel"`
	// On is nil for every occasion.
	On []models.Occasion `json:"on,omitempty"`
}

// Wants reports whether the channel is told of an occasion.
func (n Notify) Wants(occasion models.Occasion) bool {
	return n.On == nil || slices.Contains(n.On, occasion)
}

// dropAlarms deletes the resource's alarms on channels that it does not notify any more. No run would clear them, and they would hide
// a later failure.
func dropAlarms(ctx context.Context, tx *engine.Tx, r *models.Resource, kept []Notify) error {
	channels := make([]string, len(kept))
	for i, n := range kept {
		channels[i] = strings.ToLower(n.Channel)
	}
	_, err := tx.ExecContext(ctx, `delete from sluice.alarm where resource_id = ? and channel <> all (?::text[])`, r.ID, pgdialect.Array(channels))
	return err
}

func (r *Runnable) runnable() *Runnable { return r }

func (r *Runnable) check(c *Checker, takes Option) {
	r.Policy.check(c)
	if r.Schedule == nil {
		return
	}
	if err := r.Schedule.Cron.CheckDialect(); err != nil && c.fromStore {
		c.Warn("its cron keeps its fire times, but `sluice apply` would refuse it: %s", err)
	} else if err != nil {
		c.Problem("schedule.cron", "%s", err)
	}
	r.Schedule.Check(func(field, format string, args ...any) { c.Problem(join("schedule", field), format, args...) })
	if r.Schedule.Continuous && takes&Continuous == 0 {
		c.Problem("schedule.continuous", "only a pipeline can be that: give it every or cron")
	}
	if r.Schedule.Calendar != "" {
		c.Refers("schedule.calendar", schedule.CalendarKind, r.Schedule.Calendar)
	}
	for i, ref := range r.Schedule.After[:min(len(r.Schedule.After), schedule.MaxAfter)] {
		field := fmt.Sprintf("schedule.after[%d]", i)
		if r.Schedule.After[i] = c.links(field, ref, linkFollows); slices.Contains(r.Schedule.After[:i], r.Schedule.After[i]) {
			c.Problem(field, "%s is named twice", ref)
		}
	}
}

func (p Policy) check(c *Checker) {
	if p.priority() < engine.MinPriority || p.priority() > engine.MaxPriority {
		c.Problem("policy.priority", "it must be from %d to %d", engine.MinPriority, engine.MaxPriority)
	}
	if p.MaxRejected != nil && *p.MaxRejected < 0 {
		c.Problem("policy.maxRejected", "it cannot be negative")
	}
	if p.Retry != nil && p.Retry.Max != nil && (*p.Retry.Max < 0 || *p.Retry.Max > engine.MaxRetries) {
		c.Problem("policy.retry.max", "it must be from 0 to %d", engine.MaxRetries)
	}
	if len(p.Notify) > maxNotifyChannels {
		c.Problem("policy.notify", "it may name at most %d channels", maxNotifyChannels)
		return
	}
	for i, n := range p.Notify {
		n.check(c, fmt.Sprintf("policy.notify[%d].", i), p.Notify[:i])
	}
}

func (n Notify) check(c *Checker, place string, earlier []Notify) {
	switch {
	case n.Channel == "":
		c.Problem(place+"channel", "it is required")
	case slices.ContainsFunc(earlier, func(other Notify) bool { return strings.EqualFold(other.Channel, n.Channel) }):
		c.Problem(place+"channel", "%s is named twice: list all its occasions in one on", n.Channel)
	case n.On != nil && len(n.On) == 0:
		c.Problem(place+"on", "an empty list would tell it nothing: leave it out for every occasion")
	default:
		c.Refers(place+"channel", "Channel", n.Channel)
	}
	for i, occasion := range n.On {
		if !slices.Contains(models.Occasions(), occasion) {
			c.Problem(fmt.Sprintf("%son[%d]", place, i), "%q is not one of failure, rejected, held, missed, recovery", occasion)
		}
	}
}

// withDefaults fills the fields that the policy leaves out from outer. Notify is never inherited.
func (p Policy) withDefaults(outer Policy) Policy {
	return Policy{
		Timeout: cmp.Or(p.Timeout, outer.Timeout), Retry: cmp.Or(p.Retry, outer.Retry), Priority: cmp.Or(p.Priority, outer.Priority),
		MaxRejected: cmp.Or(p.MaxRejected, outer.MaxRejected), Workers: cmp.Or(p.Workers, outer.Workers),
		LogLevel: cmp.Or(p.LogLevel, outer.LogLevel),
	}
}

// priority is the policy's, or 0.
func (p Policy) priority() int { return *cmp.Or(p.Priority, new(0)) }

// Rejectable returns the policy's maxRejected, or the default.
func (p Policy) Rejectable() int {
	if p.MaxRejected == nil {
		return DefaultMaxRejected
	}
	return *p.MaxRejected
}

// Retries is the policy's retry, with the defaults.
func (p Policy) Retries() worker.Retry {
	retry := worker.Retry{Max: engine.DefaultRetries}
	if p.Retry != nil {
		retry.Delay = p.Retry.Delay.Value()
		if p.Retry.Max != nil {
			retry.Max = *p.Retry.Max
		}
	}
	return retry
}

// LogLevel is the lowest level that a run's logs keep.
type LogLevel string

var logLevels = map[LogLevel]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
}

// UnmarshalText takes any letter case.
func (l *LogLevel) UnmarshalText(text []byte) error {
	*l = LogLevel(strings.ToLower(string(text)))
	if _, known := logLevels[*l]; !known {
		return &fault.ChoiceError{Given: string(text), Choices: []string{"debug", "info", "warn", "error"}}
	}
	return nil
}

// Value is info for a level that was left out.
func (l LogLevel) Value() slog.Level { return logLevels[l] }
