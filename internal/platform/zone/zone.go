// Package zone loads time zones, and turns a time on the wall into an instant.
package zone

import (
	"fmt"
	"time"
	_ "time/tzdata" // containers often have no zones of their own
)

// Archives is the zone of dated archives, as a fact of their format.
const Archives = "Asia/Shanghai"

// Layout is how a time is shown to people: with the abbreviation of its zone.
const Layout = "2006-01-02 15:04:05 MST"

// Name is the IANA name of a zone. The empty name is one that was left out: its reader puts the installation's in its
// place, and until then it loads as UTC.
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

// At returns the instant at which a zone's clocks show wall, which is given as if in UTC. A time that they show twice
// is the first, and one that they skip is read by the offset from before; time.Date leaves both open.
func At(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour // more than any offset
	before := offset(wall.Add(-day), zone)
	first := wall.Add(-before)
	if after := offset(first, zone); after != before && offset(wall.Add(-after), zone) == after {
		return wall.Add(-after).In(zone)
	}
	return first.In(zone)
}

// Reached is At, but a time that the clocks skip is reached at the end of the gap.
func Reached(wall time.Time, zone *time.Location) time.Time {
	t := At(wall, zone)
	if !Wall(t, zone).Equal(wall) {
		t, _ = t.ZoneBounds()
	}
	return t
}

// Wall is the reverse of At.
func Wall(t time.Time, zone *time.Location) time.Time { return t.Add(offset(t, zone)).UTC() }

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
