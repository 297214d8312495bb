package archive

import (
	"context"
	"fmt"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/source"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// dropRetracted drops the stored bytes of the retracted files under a prefix, in every version, and any that this
// transaction has stored.
//
// Bytes stay if something else needs them: a file that is not retracted, a download that has not ended, or a sync that
// will spawn one. A download that the retraction stops calls this again, as the task named by self.
func dropRetracted(ctx context.Context, tx worker.Tx, prefix, self string) error {
	unread, err := storedBySyncs(ctx, tx, prefix)
	if err != nil {
		return err
	}
	var dropped int64
	err = tx.NewRaw(`
		with retracted as (
			select file_id as id from sluice.archive where starts_with(uri, ?0)
			union select data_id from sluice.task_data_download where starts_with(config ->> 'uri', ?0)
			union select unnest(?4::text[])
			union select id from sluice.file where update_datetime = now()
		), needed as (
			select file_id as id from sluice.archive where state not in ('retracting', 'retracted')
			union all select args ->> 'file_id' from sluice.task where status in ('READY', 'RUNNING', 'ERROR') and type in (?2) and id <> ?1
			union all select value from sluice.task, jsonb_each_text(args::jsonb -> 'stored')
			where status in ('READY', 'RUNNING', 'ERROR') and type = ?3 and not exists (
				select from sluice.archive -- a sync skips a retracted file, unless it is forced
				where origin = args ->> 'origin' and name = key and state in ('retracting', 'retracted') and args ->> 'force' is null)
		), dropped as (
			update sluice.file set content = null, is_delete = true, update_datetime = now()
			where id in (table retracted except table needed) and not is_delete returning true)
		select count(*) from dropped`,
		prefix, self, bun.List(downloadTasks()), models.DataDownloadPlan, pgdialect.Array(unread)).Scan(ctx, &dropped)
	if err != nil {
		return fmt.Errorf("drop the bytes of retracted files: %w", err)
	}
	if dropped > 0 {
		tx.Count("dropped_files", dropped)
	}
	return nil
}

// storedBySyncs returns the ids of the files under a prefix that a sync has stored without spawning their downloads,
// because it is still waiting, has failed or was cancelled.
func storedBySyncs(ctx context.Context, db bun.IDB, prefix string) (ids []string, err error) {
	var stored []struct{ Origin, Path, ID string }
	err = db.NewRaw(`
		select args ->> 'origin' as origin, key as path, value as id from sluice.task, jsonb_each_text(args::jsonb -> 'stored')
		where status <> 'FINISHED' and type = ?`, models.DataDownloadPlan).Scan(ctx, &stored)
	if err != nil {
		return nil, fmt.Errorf("find the files that syncs have stored: %w", err)
	}
	for _, file := range stored {
		if strings.HasPrefix(source.Origin(file.Origin).URI(file.Path), prefix) {
			ids = append(ids, file.ID)
		}
	}
	return ids, nil
}

func downloadTasks() (types []string) {
	for _, t := range record.Types() {
		types = append(types, t.DownloadTask)
	}
	return types
}
