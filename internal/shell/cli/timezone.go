package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
)

func (a *App) timezone(installations *installation.Service) *cobra.Command {
	return &cobra.Command{
		Use: "timezone [ZONE]", Short: "Show or change the time zone of the installation", Args: TakesArgs(0, 1),
		Example: "  sluice timezone\n  sluice timezone Europe/Berlin",
		RunE: a.Connected(func(ctx context.Context, args []string) (err error) {
			var zones *installation.Zones
			if len(args) == 0 {
				zones, err = installations.Zones(ctx, a.Actor)
			} else {
				zones, err = installations.SetTimezone(ctx, a.Actor, zone.Name(args[0]))
			}
			if err != nil {
				return err
			}
			defer a.noteOtherZones(zones)
			return a.Show(zones, func(p *Page) { p.Line(zones.Timezone) })
		}),
	}
}

func (a *App) noteOtherZones(zones *installation.Zones) {
	if zones.Override != "" {
		a.Note("SLUICE_TIMEZONE is set, so commands in this shell use %s instead.", zones.Override)
	}
	if len(zones.Schedules) > 0 && !a.JSON {
		a.Note("These schedules keep another zone. To move one, set its schedule.timezone and apply it.")
		for _, schedule := range zones.Schedules {
			a.Note("  %s  %s", schedule.Resource, schedule.Timezone)
		}
	}
}

// dayEdge says which instant a day alone stands for.
type dayEdge int

const (
	dayStart dayEdge = iota
	dayEnd           // the start of the next day
)

// timeFlag returns a flag that takes how long ago something was, or a day or a time. A time without a zone is in the installation's,
// which is known only once the command has connected.
func (a *App) timeFlag(into *time.Time, at dayEdge) Flag {
	return Flag{Placeholder: "TIME", Parse: func(value string) error {
		if ago := timing.Duration(value).Value(); ago > 0 {
			*into = time.Now().Add(-ago)
			return nil
		}
		if parseTime(value, time.UTC, at).IsZero() && !shownWithZone(value) {
			return fmt.Errorf("write how long ago, such as 90m or 7d, or a time such as %s or %q", time.DateOnly, time.DateTime)
		}
		a.timeParsers = append(a.timeParsers, func(location *time.Location) error {
			if *into = parseTime(value, location, at); into.IsZero() {
				return fmt.Errorf("%q is not a time in %s: give its offset, as in 2027-01-04T09:00:00+08:00", value, location)
			}
			return nil
		})
		return nil
	}}
}

func shownWithZone(value string) bool {
	_, err := time.Parse(zone.Layout, value)
	return err == nil
}

// parseTime also takes a time as lists show it. It returns zero for anything else.
func parseTime(value string, location *time.Location, at dayEdge) time.Time {
	// The parser takes an abbreviation that the zone does not have for UTC, so the time must also read back the same.
	if t, err := time.ParseInLocation(zone.Layout, value, location); err == nil && t.In(location).Format(zone.Layout) == value {
		return t
	}
	first, last := timing.Moment(strings.Replace(value, " UTC", "Z", 1)).In(location)
	if at == dayEnd && last.After(first) {
		return last.Add(time.Microsecond)
	}
	return first
}

// TimezoneCommands adds the command that shows and sets the installation's zone.
func TimezoneCommands(a *App, installations *installation.Service) {
	a.Add(ConfigureGroup, a.timezone(installations))
}
