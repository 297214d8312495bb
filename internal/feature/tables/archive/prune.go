package archive

import "github.com/sluice/sluice/internal/core/prune"

// Pruning deletes the details of a task with the task. It keeps those of a download that got its file, since they say which folder
// an origin was synced from.
func Pruning() prune.Rules {
	return prune.Rules{TaskData: []string{
		`delete from sluice.task_data_merge where id = any (array(select data_id from gone))`,
		`delete from sluice.task_data_download where id = any (array(select data_id from gone)) and data_id is null`,
	}}
}
