package installation

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/zone"
)

// InitTimezone stores the installation's zone, unless it has one. It uses override, which is the process's SLUICE_TIMEZONE, or else
// the machine's zone. An installation from a release that stored no zone keeps that release's default.
func InitTimezone(ctx context.Context, db bun.IDB, override zone.Name) error {
	var settled, upgraded bool
	if err := db.NewRaw(`select timezone is not null, upgraded from sluice.installation`).Scan(ctx, &settled, &upgraded); err != nil {
		return fmt.Errorf("read the installation's time zone: %w", err)
	}
	name, err := override, error(nil)
	switch {
	case settled:
		return nil
	case name == "" && upgraded:
		name = zone.Archives // which was the default for everything
	case name == "":
		if name, err = zone.OfMachine(); err != nil {
			return fault.Usage.New("%w: name the installation's zone in SLUICE_TIMEZONE for this first start", err)
		}
	}
	_, err = db.ExecContext(ctx, `update sluice.installation set timezone = ? where timezone is null`, name)
	return err
}

// Timezone returns the default zone: override, which is the process's SLUICE_TIMEZONE, or else the stored zone. It reads the
// database each time, so that a running process follows a change.
func Timezone(ctx context.Context, db bun.IDB, override zone.Name) (name zone.Name, err error) {
	if override != "" {
		return override, nil
	}
	if err := db.NewRaw(`select timezone from sluice.installation`).Scan(ctx, &name); err != nil {
		return "", fmt.Errorf("read the installation's time zone: %w", err)
	}
	return name, nil
}

// Location returns the zone that Timezone names.
func Location(ctx context.Context, db bun.IDB, override zone.Name) (*time.Location, error) {
	name, err := Timezone(ctx, db, override)
	if err != nil {
		return nil, err
	}
	return name.Load()
}

// Service shows and changes the installation's time zone.
type Service struct {
	DB *bun.DB
	// Override is this process's SLUICE_TIMEZONE, or empty.
	Override zone.Name
	// Changed is called once a change has committed, and before the change returns.
	Changed func(context.Context)
}

// Zones is the installation's time zone, with the overrides and schedules that differ from it.
type Zones struct {
	Timezone zone.Name `json:"timezone"`
	// Override is the zone that this process uses in its place.
	Override zone.Name `json:"override,omitempty"`
	// Schedules are those that are in another zone.
	Schedules []ScheduleZone `json:"schedules"`
}

// ScheduleZone is the zone of one resource's schedule.
type ScheduleZone struct {
	Resource string    `json:"resource"`
	Timezone zone.Name `json:"timezone"`
}

// Zones returns the installation's time zone.
func (s *Service) Zones(ctx context.Context, actor access.Actor) (*Zones, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	stored, err := Timezone(ctx, s.DB, "")
	if err != nil {
		return nil, err
	}
	zones := &Zones{Timezone: stored, Schedules: []ScheduleZone{}}
	if s.Override != stored {
		zones.Override = s.Override
	}
	err = s.DB.NewRaw(`
		select lower(kind) || '/' || name as resource, rule ->> 'timezone' as timezone
		from sluice.schedule join sluice.resource on id = resource_id where rule ->> 'timezone' <> ? order by key`, stored).Scan(ctx, &zones.Schedules)
	return zones, err
}

// SetTimezone changes the installation's time zone. No schedule moves: each keeps the zone that it was applied in.
func (s *Service) SetTimezone(ctx context.Context, actor access.Actor, name zone.Name) (*Zones, error) {
	if err := actor.Require(access.Admin); err != nil {
		return nil, err
	}
	if name == "" {
		return nil, fault.Usage.New("name a time zone, such as Europe/Berlin or UTC")
	}
	if _, err := name.Load(); err != nil {
		return nil, fault.Usage.New("%w", err)
	}
	err := s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		var before zone.Name
		if err := tx.NewRaw(`select timezone from sluice.installation for update`).Scan(ctx, &before); err != nil || before == name {
			return err
		}
		if _, err := tx.ExecContext(ctx, `update sluice.installation set timezone = ?`, name); err != nil {
			return err
		}
		return actor.AuditDetail(ctx, tx, "timezone.set", string(name), "it was "+string(before))
	})
	if err != nil {
		return nil, err
	}
	s.Changed(ctx)
	return s.Zones(ctx, actor)
}
