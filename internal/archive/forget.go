package archive

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// dropRetracted drops the stored bytes of the retracted files under a prefix, with those of their earlier versions.
//
// Bytes stay if something else needs them: a file that is not retracted, or a sync or download that has not ended. A
// download that the retraction stops calls this again, as the task named by self.
func dropRetracted(ctx context.Context, tx worker.Tx, prefix, self string) error {
	var dropped int64
	err := tx.NewRaw(`
		with retracted as (
			select file_id as id from archive where starts_with(uri, ?0)
			union select data_id from task_data_download where starts_with(config ->> 'uri', ?0)
		), needed as (
			select file_id as id from archive where state not in ('retracting', 'retracted')
			union all select args ->> 'file_id' from task where status in ('READY', 'RUNNING', 'ERROR') and type in (?2) and id <> ?1
			union all select value from task, jsonb_each_text(args::jsonb -> 'stored') where status in ('READY', 'RUNNING', 'ERROR') and type = ?3
		), dropped as (
			update file set content = null, is_delete = true, update_datetime = now()
			where id in (table retracted except table needed) and not is_delete returning true)
		select count(*) from dropped`, prefix, self, bun.List(downloadTasks()), models.DataDownloadPlan).Scan(ctx, &dropped)
	if err != nil {
		return fmt.Errorf("drop the bytes of retracted files: %w", err)
	}
	if dropped > 0 {
		tx.Count("dropped_files", dropped)
	}
	return nil
}

func downloadTasks() (types []string) {
	for _, t := range record.Types() {
		types = append(types, t.DownloadTask)
	}
	return types
}
