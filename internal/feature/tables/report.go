package tables

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/shell/cli"
)

// maxListed is the most ignored headers, and the most warnings, that a report lists.
const maxListed = 100

// filesReport is the section of a run that lists, reads or retracts files.
type filesReport struct {
	// Counts is nil unless the run reads files.
	*archive.Counts
	// IgnoredHeaders are the first hundred headers in the run's files that name no column. They are set once the run has ended.
	IgnoredHeaders []string `json:"ignored_headers,omitempty"`
	// Warnings are those of the first hundred files that have one. They are set once the run has ended.
	Warnings []FileWarning `json:"warnings,omitempty"`
}

// FileWarning says what a file holds that was not read, or that was read but may not be data.
type FileWarning struct {
	File    string `bun:"file" json:"file"`
	Warning string `bun:"warning" json:"warning"`
}

func reporter(db *bun.DB) runs.Reporter {
	return runs.Reporter{Section: reflect.TypeFor[filesReport](), Fill: func(ctx context.Context, r *runs.Report) error {
		files := &filesReport{Counts: archive.CountsOf(r.Counters)}
		if _, planned := r.Counters["listed"]; files.Counts != nil || planned || isRetraction(r) {
			r.Section = files
		}
		if files.Counts == nil || !r.Status.Ended() {
			return nil
		}
		return files.loadWarnings(ctx, db, r.ID)
	}}
}

func isRetraction(r *runs.Report) bool { return strings.HasPrefix(r.Resource, "retract/") }

// loadWarnings adds the ignored headers and the warnings of the run's downloads.
func (f *filesReport) loadWarnings(ctx context.Context, db *bun.DB, runID string) error {
	const downloads = ` from sluice.task join sluice.task_data_download download on download.id = task.data_id`
	err := db.NewRaw(`select header`+downloads+`, unnest(ignored_headers) with ordinality as ignored (header, place)
		where run_id = ? group by header order by min(place), header limit ?`, runID, maxListed).Scan(ctx, &f.IgnoredHeaders)
	if err != nil {
		return err
	}
	return db.NewRaw(`select summary as file, warning`+downloads+`
		where run_id = ? and warning is not null order by summary limit ?`, runID, maxListed).Scan(ctx, &f.Warnings)
}

func (f *filesReport) Draw(p *cli.Page, r *runs.Report) {
	switch c := r.Counters; {
	case f.Counts != nil:
		p.Field("files", cmp.Or(cli.JoinAmounts(cli.Count(c["files"], "read"), cli.Count(c["would_read"], "would be read"),
			cli.Count(c["merged_before"], "merged before"), cli.Count(c["known_bad"], "still bad"), cli.Count(c["retracted"], "retracted"),
			cli.Count(c["ignored"], "ignored")), "none"))
		p.Field("rows", fmt.Sprintf("%s = %s + %s + %s + %s + %s", cli.Count(f.Read, "read"), cli.Count(f.Inserted, "inserted"),
			cli.Count(f.Updated, "updated"), cli.Count(f.Unchanged, "unchanged"), cli.Count(f.Duplicate, "duplicate"), cli.Count(f.Rejected, "rejected")))
		p.Field("removed", cli.JoinAmounts(cli.Count(c["removed"], "that changed files no longer have")))
		p.Field("ignored", headerList(f.IgnoredHeaders))
	case isRetraction(r):
		p.Field("files", cli.JoinAmounts(cli.Count(c["files"], "under that prefix")))
		p.Field("keys", cli.JoinAmounts(cli.Count(c["removed"], "recomputed or removed, counted in each file")))
	default:
		p.RunCounters(r)
	}
	p.RunParams(r)
	p.RunTasks(r)
}

// Advice says what to do about a run that found nothing, or left rows or files out.
func (f *filesReport) Advice(r *runs.Report) (advice []string) {
	add := func(format string, args ...any) { advice = append(advice, fmt.Sprintf(format, args...)) }
	if listed, planned := r.Counters["listed"]; planned && listed == 0 {
		add("warning: no archive was found: check the source, whose files are at paths such as 2025/03-01/job.zip, and any days or types that you gave")
	}
	if f.Counts != nil && f.Rejected > 0 {
		add("`sluice rejected list --run %s` shows the rejected rows, and `rejected export` writes them out to mend.", r.ID)
	}
	shown := f.Warnings[:min(len(f.Warnings), cli.MaxProblemsShown)]
	for _, warning := range shown {
		add("warning: %s: %s", cli.OneLine(warning.File), cli.OneLine(warning.Warning))
	}
	if warned := r.Counters["warnings"]; f.Counts != nil && warned > int64(len(shown)) {
		add("warning: %d of the files were read with a warning: `sluice file list` shows it", warned)
	}
	if bad := r.Counters["known_bad"]; bad > 0 {
		add("warning: %d of the files failed before and have not changed since: `sluice file list` gives the causes", bad)
	}
	return advice
}

func (f *filesReport) NoticeLines(r *runs.Report) []string {
	if f.Counts == nil || f.Rejected == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of %d rows were rejected: `sluice rejected list --run %s`", f.Rejected, f.Read, r.ID)}
}

func headerList(headers []string) string {
	if len(headers) == 0 {
		return ""
	}
	quoted := make([]string, len(headers))
	for i, header := range headers {
		quoted[i] = strconv.Quote(header)
	}
	return "the " + english.PluralWord(len(headers), "column", "") + " " + strings.Join(quoted, ", ")
}
