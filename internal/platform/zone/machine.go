package zone

import (
	"errors"
	"os"
	"strings"
	"time"
)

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

// nameOf names the zone local, which Go made of given: a zone's name, or the path of its file.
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
