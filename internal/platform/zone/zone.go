// Package zone loads time zones, and converts between wall-clock times and instants.
package zone

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	_ "time/tzdata" // containers often have no zones of their own
)

// Archives is the zone of the dates in archives' names. Their format fixes it.
const Archives = "Asia/Shanghai"

// Layout is how a time is shown to people: with the abbreviation of its zone.
const Layout = "2006-01-02 15:04:05 MST"

// Name is the IANA name of a zone. An empty name means that the user left it out, and callers replace it with the installation's
// zone. It loads as UTC.
type Name string

// UnmarshalText refuses a name that is no zone.
func (n *Name) UnmarshalText(text []byte) error {
	if _, err := Name(text).Load(); err != nil {
		return err
	}
	*n = Name(text)
	return nil
}

// Load returns the zone.
func (n Name) Load() (*time.Location, error) {
	location, err := time.LoadLocation(string(n))
	if err != nil || n == "Local" || n == "localtime" || n == "posixrules" { // which would differ from one worker to the next
		return nil, fmt.Errorf("%q is not a time zone: use an IANA name such as Asia/Shanghai or UTC", string(n))
	}
	return location, nil
}

// At returns the instant at which a zone's clocks show wall, which is given as if in UTC. If daylight saving repeats that time, At
// returns the first instant. If it skips that time, At uses the offset from before the gap. time.Date leaves both undefined.
func At(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour // more than any offset
	before := offset(wall.Add(-day), zone)
	first := wall.Add(-before)
	if after := offset(first, zone); after != before && offset(wall.Add(-after), zone) == after {
		return wall.Add(-after).In(zone)
	}
	return first.In(zone)
}

// Reached is like At, but returns the end of the gap for a time that the clocks skip.
func Reached(wall time.Time, zone *time.Location) time.Time {
	t := At(wall, zone)
	if !Wall(t, zone).Equal(wall) {
		t, _ = t.ZoneBounds()
	}
	return t
}

// Wall returns what a zone's clocks show at t, as if in UTC. It is the inverse of At.
func Wall(t time.Time, zone *time.Location) time.Time { return t.Add(offset(t, zone)).UTC() }

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// OfMachine returns the name of the zone that this process's clock is in. Go loads that zone from TZ or from
// /etc/localtime, and does not tell its name.
func OfMachine() (Name, error) {
	given, set := os.LookupEnv("TZ")
	if given = strings.TrimPrefix(given, ":"); !set {
		given = "/etc/localtime"
	}
	if target, err := os.Readlink(given); err == nil {
		given = target
	}
	return nameOf(given, time.Local, time.Now())
}

// nameOf returns the name of the zone local. given is what Go loaded it from: a zone's name, or the path of its file.
func nameOf(given string, local *time.Location, now time.Time) (Name, error) {
	_, name, isPath := strings.Cut(given, "zoneinfo/")
	if !isPath {
		name = given
	}
	candidates := []Name{Name(strings.TrimPrefix(name, "posix/")), "UTC"}
	switch {
	case name == "" || name == "Etc/UTC":
		candidates = candidates[1:]
	case !strings.HasPrefix(given, "/") && !isPath: // Go falls back to UTC for a TZ that it does not know
		candidates = candidates[:1]
	}
	// A container may have the host's file mounted behind a link of another name, so a name must also fit the clock.
	for _, candidate := range candidates {
		if location, err := candidate.Load(); err == nil && sameClock(location, local, now) {
			return candidate, nil
		}
	}
	return "", errors.New("this machine's time zone has no name such as Europe/Berlin")
}

// sameClock reports whether two zones agree in each month of the year from now.
func sameClock(a, b *time.Location, now time.Time) bool {
	for month := range 12 {
		if at := now.AddDate(0, month, 0); offset(at, a) != offset(at, b) {
			return false
		}
	}
	return true
}
