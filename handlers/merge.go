package handlers

import (
	"context"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/worker"
)

// Merge handles a record type's *_DATA_STORAGE_AND_MERGE: it writes one page to the source table and the main table.
func Merge(archives *archive.Service, t *record.Type) worker.Handler {
	return handle(worker.Type[archive.Page](t.MergeTask), func(ctx context.Context, task worker.Task, page archive.Page) error {
		return archives.MergePage(ctx, task, t, page)
	})
}
