package resource

import (
	"context"
	"database/sql"
	"errors"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/zone"
)

// settleTimezone gives the document's schedule a zone if it names none, so that every scheduler agrees on its times. A
// schedule that has named none before keeps the zone that it has, whoever applies it. Any other gets the default.
//
// It reports whether the zone is one that the author chose. Naming the zone that a schedule has already is no choice,
// since that is what applying the output of `get` does.
func (s *Store) settleTimezone(ctx context.Context, tx bun.IDB, d *document) (named bool, err error) {
	rule := d.bound.runnable().Schedule
	if rule == nil {
		return false, nil
	}
	var stored zone.Name
	err = tx.NewRaw(`select rule ->> 'timezone', timezone_named from sluice.schedule join sluice.resource on id = resource_id where key = ?`,
		d.key()).Scan(ctx, &stored, &named)
	switch {
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return false, err
	case rule.Timezone != "":
		return named || rule.Timezone != stored, nil
	case stored != "" && !named:
		rule.Timezone = stored
		return false, nil
	}
	rule.Timezone, err = installation.Timezone(ctx, tx, s.Timezone)
	return false, err
}

func markTimezoneNamed(ctx context.Context, tx bun.IDB, key string, named bool) error {
	_, err := tx.ExecContext(ctx, `
		update sluice.schedule set timezone_named = ?1 from sluice.resource where id = resource_id and key = ?0 and timezone_named <> ?1`, key, named)
	return err
}
