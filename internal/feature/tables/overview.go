package tables

import (
	"fmt"
	"net/url"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/shell/console"
)

// The conditions that the overview shows.
const (
	// unreadableFiles, refusedFiles, unfinishedFiles and recentRejections have the URI of the newest such file for their subject.
	unreadableFiles overview.ConditionKind = "unreadable_files"
	refusedFiles    overview.ConditionKind = "refused_files"
	// unfinishedFiles were being merged or retracted when their run failed or was cancelled.
	unfinishedFiles  overview.ConditionKind = "unfinished_files"
	recentRejections overview.ConditionKind = "rejected_rows"
)

const (
	// newestFile selects the newest archive that meets the condition in %s, and counts all that do.
	newestFile = `
		select uri as subject, count(*) over () as count, concat_ws(': ', name, error) as detail from sluice.archive where %s
		order by update_datetime desc limit 1`
	// An upload has no origin, and its URI holds its contributor, its hash and its sheet. So a corrected upload is another
	// row with the same name, whose URI differs only in the hash.
	notUploadedAgain = ` and not exists (
		select from sluice.archive later
		where later.origin = '' and later.name = archive.name and later.state = 'merged' and later.update_datetime > archive.update_datetime
			and regexp_replace(later.uri, '/[0-9a-f]{64}', '') = regexp_replace(archive.uri, '/[0-9a-f]{64}', ''))`
)

var troubles = overview.Troubles{
	Conditions: []overview.ConditionQuery{
		{Kind: unreadableFiles, SQL: fmt.Sprintf(newestFile, `state = 'unreadable'`+notUploadedAgain)},
		{Kind: refusedFiles, SQL: fmt.Sprintf(newestFile, `state = 'refused'`+notUploadedAgain)},
		{Kind: unfinishedFiles, SQL: fmt.Sprintf(newestFile, `state in ('merging', 'retracting') and not exists (
		select from sluice.run where end_datetime is null and split_part(resource, '/', 1) in ('plan', 'sync', 'import', 'merge', 'retract'))`)},
		// Rejected rows stay listed after a corrected copy has been imported, so only their age can end this condition.
		{Kind: recentRejections, SQL: `
		select uri as subject, sum(rejected) over ()::int8 as count, name as detail from sluice.archive
		where state = 'merged' and rejected > 0 and update_datetime > ?0 order by update_datetime desc limit 1`},
	},
	// A failed import or merge counts as repaired once its file has been retracted, or has merged without rejected rows.
	Repaired: `(run.resource like 'import/%' or run.resource like 'merge/%') and exists (
		select from sluice.task join sluice.task_data_download download on download.id = task.data_id join sluice.archive on uri = download.config ->> 'uri'
		where run_id = run.id and archive.update_datetime > run.end_datetime and (state = 'retracted' or state = 'merged' and rejected = 0))`,
	RejectedRows: `select coalesce(sum(rejected), 0)::int8 from sluice.archive where rejected > 0`,
}

// findings describe each condition for the console.
var findings = map[overview.ConditionKind]func(*console.Visit, overview.Condition) console.Finding{
	unreadableFiles: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(v, c, "bad", "unreadable", "/files?state=unreadable", "unreadable files: %s")
	},
	refusedFiles: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(v, c, "bad", "refused", "/files?state=refused", "files with too many rejected rows: %s")
	},
	unfinishedFiles: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(v, c, "warn", "interrupted", "/files?prefix="+url.QueryEscape(c.Subject), "files left half done: %s")
	},
	recentRejections: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(v, c, "warn", "rows.rejected", "/rejected", "rows rejected in the last 7 days: %s")
	},
}

// finding fills the condition's count into a phrase.
func finding(v *console.Visit, c overview.Condition, tone, badge, link, phrase string) console.Finding {
	return console.Finding{Tone: tone, Badge: badge, Title: v.Say("Files"), Link: link, Summary: v.Say(phrase, humanize.Comma(c.Count)), Detail: c.Detail}
}
