package archive

import (
	"context"
	"fmt"
	"sync"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/feature/tables/source"
)

// storingSync is what the arguments of a sync say about the files that its command stored before it began.
type storingSync struct {
	Origin source.Origin     `json:"origin"`
	Force  bool              `json:"force"`
	Stored map[string]string `json:"stored"` // file ids by path
}

// plannedRead is a stored file that a sync has yet to spawn a download for.
type plannedRead struct {
	TaskID string `json:"task_id"`
	FileID string `json:"file_id"`
	URI    string `json:"uri"`
	// Forced is set where the sync would read the file even if it is retracted.
	Forced bool `json:"forced"`
}

// waitingSyncs finds the planned reads of a file. The arguments of a sync list all its files and never change, so they are loaded
// once, and cached until a later call finds that the sync has ended. The zero value is ready to use.
type waitingSyncs struct {
	mu    sync.Mutex
	reads map[string]map[string][]plannedRead // by task, and then by file
}

func (w *waitingSyncs) plannedReads(ctx context.Context, db bun.IDB, fileIDs []string) ([]plannedRead, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var tasks []string
	err := db.NewRaw(`select id from sluice.task where status in ('READY', 'RUNNING', 'ERROR') and type = ?`, handlers.DataDownloadPlan).Scan(ctx, &tasks)
	if err != nil {
		return nil, fmt.Errorf("find the syncs that have not ended: %w", err)
	}
	waiting, found := map[string]map[string][]plannedRead{}, []plannedRead{}
	for _, task := range tasks {
		if waiting[task] = w.reads[task]; waiting[task] == nil {
			if waiting[task], err = loadPlannedReads(ctx, db, task); err != nil {
				return nil, err
			}
		}
		for _, id := range fileIDs {
			found = append(found, waiting[task][id]...)
		}
	}
	w.reads = waiting
	return found, nil
}

func loadPlannedReads(ctx context.Context, db bun.IDB, task string) (map[string][]plannedRead, error) {
	var row struct {
		Args storingSync `bun:"args,type:json"`
	}
	if err := db.NewRaw(`select args from sluice.task where id = ?`, task).Scan(ctx, &row); err != nil {
		return nil, fmt.Errorf("read the arguments of the sync %s: %w", task, err)
	}
	reads := map[string][]plannedRead{}
	for path, id := range row.Args.Stored {
		reads[id] = append(reads[id], plannedRead{task, id, row.Args.Origin.URI(path), row.Args.Force})
	}
	return reads, nil
}
