package handlers

import (
	"context"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/worker"
)

// Download handles a record type's *_DATA_DOWNLOAD: it stores a file, reads it, and spawns a merge for each page.
func Download(archives *archive.Service, t *record.Type) worker.Handler {
	return handle(worker.Type[archive.Download](t.DownloadTask), func(ctx context.Context, task worker.Task, download archive.Download) error {
		return archives.Download(ctx, task, t, download)
	})
}
