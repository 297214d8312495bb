package archive

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/worker"
)

// dropRetracted drops the stored bytes of the retracted files under a prefix, in every version, unless something needs them.
func dropRetracted(ctx context.Context, tx worker.Tx, prefix string) error {
	unread, err := storedBySyncs(ctx, tx, prefix)
	if err != nil {
		return err
	}
	var ids []string
	err = tx.NewRaw(`
		select file_id from sluice.archive where starts_with(uri, ?0)
		union select data_id from sluice.task_data_download where starts_with(config ->> 'uri', ?0) and data_id is not null`, prefix).Scan(ctx, &ids)
	if err != nil {
		return fmt.Errorf("find the retracted files: %w", err)
	}
	return dropUnneeded(ctx, tx, &waitingSyncs{}, append(ids, unread...), "")
}

// countingTx is the part of a worker.Tx that dropping bytes uses.
type countingTx interface {
	bun.IDB
	Count(name string, n int64)
}

// dropStopped drops the bytes of a download that a retraction has stopped, unless something else needs them. The
// download may have stored them after the retraction had run. The cost does not depend on the size of the sync.
func (s *Service) dropStopped(ctx context.Context, tx countingTx, fileID, taskID string) error {
	// Two downloads of the same bytes take turns. Otherwise each would leave the bytes for the other.
	if _, err := tx.ExecContext(ctx, `select from sluice.file where id = ? for no key update`, fileID); err != nil {
		return fmt.Errorf("lock a retracted file: %w", err)
	}
	return dropUnneeded(ctx, tx, &s.syncs, []string{fileID}, taskID)
}

// dropUnneeded drops the stored bytes of those files that nothing needs. Bytes are needed by a URI that is not retracted, by an
// unfinished download other than the task self, and by a sync that will spawn a download. A download or a sync that a retraction
// stops needs nothing: if its bytes waited for it, cancelling it would leave them stored.
func dropUnneeded(ctx context.Context, tx countingTx, syncs *waitingSyncs, fileIDs []string, self string) error {
	reads, err := syncs.plannedReads(ctx, tx, fileIDs)
	if err != nil {
		return err
	}
	planned, err := json.Marshal(reads)
	if err != nil {
		return err
	}
	var dropped int64
	err = tx.NewRaw(`
		with needed as (
			select file_id as id from sluice.archive where file_id = any(?0) and state not in ('retracting', 'retracted')
			union all select args ->> 'file_id' from sluice.task -- by the index task_download_file, which names these types
			where args ->> 'file_id' = any(?0) and status in ('READY', 'RUNNING', 'ERROR') and type in (?1) and id <> ?2
				and not `+retractedSince("task.args ->> 'uri'", "task.id")+`
			union all select file_id from json_to_recordset(?3) planned (task_id text, file_id text, uri text, forced bool)
			where (forced or (select state in ('retracting', 'retracted') from sluice.archive where uri = planned.uri) is not true)
				and not `+retractedSince("planned.uri", "planned.task_id")+`
		), dropped as (
			update sluice.file set content = null, is_delete = true, update_datetime = now()
			where id in (select unnest(?0::text[]) except table needed) and not is_delete returning true)
		select count(*) from dropped`,
		pgdialect.Array(fileIDs), bun.List(downloadTasks()), self, string(planned)).Scan(ctx, &dropped)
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
		where status <> 'FINISHED' and type = ?`, handlers.DataDownloadPlan).Scan(ctx, &stored)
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

// budgetCheckCanWait counts the bytes of a merged file, and reports whether enforceBudget can be skipped. That sums the sizes of
// all files, so a process calls it only for its first file, and then after each hundredth of the budget.
func (s *Service) budgetCheckCanWait(merged int64) bool {
	return s.Budget == 0 || s.bytesUntilBudgetCheck.Add(-merged) > 0
}

// enforceBudget drops stored bytes, the oldest first.
//
// Bytes stay while they may be needed: by a file that has not merged, by a download that has not ended, or because
// they were stored again since their last merge, for a run that has yet to plan its downloads.
func (s *Service) enforceBudget(ctx context.Context, tx worker.Tx) error {
	s.bytesUntilBudgetCheck.Store(s.Budget / 100)
	var dropped int64
	err := tx.NewRaw(`
		with used as (
			select file_id as id, bool_and(state in ('merged', 'retracted')) as done, max(update_datetime) as merged from sluice.archive group by file_id
		), spare as (
			select id, file.update_datetime, sum(size) over (order by file.update_datetime, id) - size as older
			from sluice.file left join used using (id)
			where not is_delete and coalesce(done and file.update_datetime <= merged, file.update_datetime < now() - interval '1 day')
				and id not in (
					select download.data_id from sluice.task join sluice.task_data_download download on download.id = task.data_id
					where status in ('READY', 'RUNNING', 'ERROR') and download.data_id is not null)
		), dropped as (
			update sluice.file set content = null, is_delete = true, update_datetime = now() where id in (
				select file.id from sluice.file join spare using (id, update_datetime)
				where older < (select sum(size) - ? from sluice.file where not is_delete) for no key update of file skip locked)
			returning id)
		select count(*) from dropped`, s.Budget).Scan(ctx, &dropped)
	if dropped > 0 {
		tx.Count("dropped_files", dropped)
	}
	return err
}
