package plan

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/fault"
)

// refuseStaleListing keeps the retry of a folder's sync from bringing older bytes back, since a retry reuses the old listing. Runs
// of a lane go in order, so only a retry can find that a run created after the listing has gone before it.
func (a Args) refuseStaleListing(ctx context.Context, db bun.IDB, taskID string) error {
	if a.Listed.IsZero() {
		return nil
	}
	var overtaken bool
	err := db.NewRaw(`
		select exists (
			select from sluice.task join sluice.run mine on mine.id = run_id join sluice.run other using (lane)
			where task.id = ? and mine.trigger = 'retry' and other.trigger <> 'retry' and other.worked and other.create_datetime > ?)`,
		taskID, a.Listed).Scan(ctx, &overtaken)
	if err == nil && overtaken {
		return fault.Conflict.New("%s has been synced since this run listed it: sync it again, in place of a retry", a.Origin)
	}
	return err
}

// refuseSharedOrigin keeps a folder from replacing the rows of another folder with the same name, and so the same origin.
func (a Args) refuseSharedOrigin(ctx context.Context, db bun.IDB, entries []fileToRead) error {
	for _, entry := range entries {
		if !entry.changed {
			continue
		}
		var from []string
		err := db.NewRaw(`
			select config #>> '{source, location}' from sluice.task_data_download
			where config ->> 'origin' = ? and config -> 'source' is not null order by create_datetime desc limit 1`, a.Origin).Scan(ctx, &from)
		if err == nil && len(from) > 0 && from[0] != a.Source.Location {
			return fault.Conflict.New("%s was last synced from %s, and this folder would replace its %s: "+
				"give --as with an origin of its own or, if it is the same repository, --as %[1]s", a.Origin, from[0], entry.Path)
		}
		return err
	}
	return nil
}
