package overview

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
)

// ConditionKind says what is wrong, and so what a Condition's subject and count are.
type ConditionKind string

// The kinds of condition.
const (
	// StoppedTables and RowsToReplay have a pipeline's name for their subject.
	StoppedTables ConditionKind = "stopped_tables"
	RowsToReplay  ConditionKind = "rows_to_replay"
	// RetainedWAL counts the bytes that a pipeline's slot holds back, once they are over its limit. SourceWarnings counts a
	// pipeline's warnings about its source's settings. Both have the pipeline's name for their subject.
	RetainedWAL    ConditionKind = "retained_wal"
	SourceWarnings ConditionKind = "source_warnings"
	// UnreadableFiles, RefusedFiles, UnfinishedFiles and RejectedRows have the URI of the newest such file for their subject.
	UnreadableFiles ConditionKind = "unreadable_files"
	RefusedFiles    ConditionKind = "refused_files"
	// UnfinishedFiles were being merged or retracted when their run failed or was cancelled.
	UnfinishedFiles ConditionKind = "unfinished_files"
	RejectedRows    ConditionKind = "rejected_rows"
	// UndeliveredSteps counts the steps that an audience's ended runs left undone. Its subject is the audience's name.
	UndeliveredSteps ConditionKind = "undelivered_steps"
	// SkippedFiring is a schedule's last firing, which was missed or could not start. Its subject is kind/name.
	SkippedFiring ConditionKind = "skipped_firing"
	// FailedExtractions has the id of the newest such graph task for its subject.
	FailedExtractions ConditionKind = "failed_extractions"
)

// Condition is something that is wrong now, whatever the last runs say. It ends when its cause does.
type Condition struct {
	Kind    ConditionKind `bun:"-" json:"kind"`
	Subject string        `bun:"subject" json:"subject"`
	Count   int64         `bun:"count" json:"count"`
	// Detail is the cause, of one of them where there are several.
	Detail string `bun:"detail" json:"detail,omitempty"`
}

const (
	pipelineTables = `sluice.pipeline_table join sluice.pipeline on pipeline.id = pipeline_id and not retired join sluice.resource on resource.id = resource_id`

	// newestFile is completed by a condition on archive.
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

// conditionQueries are given the time before which a trouble is forgotten as ?0, and the default tenant as ?1.
var conditionQueries = []struct {
	kind ConditionKind
	sql  string
}{
	{StoppedTables, `
		select name as subject, count(*), min(pipeline_table.target || ': ' || detail) as detail from ` + pipelineTables + `
		where state = 'stopped' group by name order by name`},
	{RowsToReplay, `select name as subject, sum(waiting)::int8 as count from ` + pipelineTables + ` where waiting > 0 group by name order by name`},
	{RetainedWAL, `
		select name as subject, retained_bytes as count from sluice.pipeline join sluice.resource on resource.id = resource_id
		where retained_notified and not retired order by name`},
	{SourceWarnings, `
		select name as subject, cardinality(warnings) as count, warnings[1] as detail from sluice.pipeline join sluice.resource on resource.id = resource_id
		where warnings <> '{}' and not retired order by name`},
	{UnreadableFiles, fmt.Sprintf(newestFile, `state = 'unreadable'`+notUploadedAgain)},
	{RefusedFiles, fmt.Sprintf(newestFile, `state = 'refused'`+notUploadedAgain)},
	{UnfinishedFiles, fmt.Sprintf(newestFile, `state in ('merging', 'retracting') and not exists (
		select from sluice.run where end_datetime is null and split_part(resource, '/', 1) in ('plan', 'sync', 'import', 'merge', 'retract'))`)},
	// Rejected rows stay listed after a mended copy of them has been imported, so only their age can end this condition.
	{RejectedRows, `
		select uri as subject, sum(rejected) over ()::int8 as count, name as detail from sluice.archive
		where state = 'merged' and rejected > 0 and update_datetime > ?0 order by update_datetime desc limit 1`},
	{UndeliveredSteps, `
		with idle as materialized (
			select audience.id, audience.name from sluice.audience join sluice.resource on resource.id = resource_id
			where not exists (select from sluice.run where lane = key and end_datetime is null))
		select name as subject, count from idle, lateral (select count(*) from sluice.delivery where audience_id = idle.id and due) undone
		where count > 0 order by name`},
	{SkippedFiring, `
		select lower(kind) || '/' || name as subject, 1 as count, coalesce(detail, skipped) as detail
		from sluice.schedule join sluice.resource on id = resource_id, lateral (
			select * from sluice.firing where firing.resource_id = resource.id order by fire_datetime desc limit 1) firing
		where skipped in ('refused', 'missed') and rule -> 'paused' is null and not exists (
			select from sluice.run where lower(run.resource) = lower(kind || '/' || name) and run.create_datetime >= firing.create_datetime and not dry_run)
		order by key`},
	{FailedExtractions, `
		select id as subject, count(*) over () as count, coalesce(error, '') as detail from sluice.kg_task
		where status = 'failed' and tenant = ?1 and (create_datetime > ?0 or exists (
			select from sluice.audit_log where lower(target) = lower('kg_task/' || kg_task.id) and create_datetime > ?0))
		order by create_datetime desc limit 1`},
}

func conditions(ctx context.Context, db bun.IDB) ([]Condition, error) {
	all := []Condition{}
	for _, query := range conditionQueries {
		var found []Condition
		if err := db.NewRaw(query.sql, time.Now().Add(-troubleLasts), access.DefaultTenant).Scan(ctx, &found); err != nil {
			return nil, fmt.Errorf("look for %s: %w", query.kind, err)
		}
		for _, condition := range found {
			condition.Kind = query.kind
			all = append(all, condition)
		}
	}
	return all, nil
}
