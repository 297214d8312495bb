package archive

import (
	"context"

	"github.com/sluice/sluice/worker"
)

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
