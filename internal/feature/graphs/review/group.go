package review

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/platform/fault"
)

// mentionCTEs selects the active mentions in the table ?1, and merges their properties by key. If mentions disagree on a property, the
// last one wins.
const mentionCTEs = `
	mentions as not materialized (select * from ?1 where task_id = ?0 and status = 'active'),
	properties as (
		select key, jsonb_object_agg(property, value) as properties from (
			select distinct on (key, property) key, property collate "C", value from mentions, jsonb_each(properties) pair (property, value)
			order by key, property, number desc) last
		group by key)`

// mentionCounts counts a key's mentions, and keeps the numbers of the first three that have evidence.
const mentionCounts = `count(*) as mentions, (array_agg(number order by number) filter (where evidence is not null))[1:3] as sample`

const groupEntities = `
	with ` + mentionCTEs + `,
	spelled as (
		select key, array_agg(name order by times desc, first) as names
		from (select key, name, count(*) as times, min(number) as first from mentions group by key, name) spellings group by key),
	grouped as (select key, min(code) as code, ` + mentionCounts + ` from mentions group by key)
	insert into sluice.kg_entity_candidate (task_id, tenant, number, key, uid, code, properties, mentions, sample, name, spellings)
	select ?0, ?2, row_number() over (order by code, lower(normalize(names[1], nfkc)), key), key, key, code, coalesce(properties, '{}'),
		mentions, sample, names[1], nullif(names[2:10], '{}')
	from grouped join spelled using (key) left join properties using (key)`

const groupRelations = `
	with ` + mentionCTEs + `,
	grouped as (
		select key, code, from_code, from_key, to_code, to_key, ` + mentionCounts + `, min(from_name) as from_name, min(to_name) as to_name
		from mentions group by key, code, from_code, from_key, to_code, to_key),
	ends as materialized (select key, number, name from sluice.kg_entity_candidate where task_id = ?0)
	insert into sluice.kg_relation_candidate (task_id, tenant, number, key, uid, code, properties, mentions, sample,
		from_number, from_code, from_name, from_uid, to_number, to_code, to_name, to_uid)
	select ?0, ?2, (select count(*) from ends) + row_number() over (order by code, head.number, from_name, tail.number, to_name, grouped.key),
		grouped.key, grouped.key, code, coalesce(properties, '{}'), mentions, sample,
		head.number, from_code, coalesce(head.name, from_name), from_key, tail.number, to_code, coalesce(tail.name, to_name), to_key
	from grouped left join properties using (key) left join ends head on head.key = from_key left join ends tail on tail.key = to_key`

// Group creates candidates from an extraction's active mentions. It is idempotent.
func (s *Service) Group(ctx context.Context, actor access.Actor, id string) (tally Tally, err error) {
	err = s.withExtraction(ctx, actor, access.Operator, id, func(ctx context.Context, in *reviewTx) (err error) {
		if in.extraction, err = extraction.Lock(ctx, in, id); err != nil {
			return err
		}
		if err := extraction.RequireComplete(ctx, in, in.extraction); err != nil {
			return err
		}
		if !in.extraction.Grouped.IsZero() {
			tally, err = in.tally(ctx)
			return err
		}
		// The planner underestimates a new extraction's mentions, and would join them with nested loops.
		err = in.exec(ctx, `set local enable_nestloop = off`)
		if err == nil {
			err = in.exec(ctx, groupEntities, entityMentions, in.extraction.Tenant)
		}
		if err == nil {
			err = in.exec(ctx, groupRelations, relationMentions, in.extraction.Tenant)
		}
		if in.extraction.Grouped = time.Now(); err == nil {
			err = extraction.Save(ctx, in, in.extraction)
		}
		if err == nil {
			tally, err = in.tally(ctx)
		}
		if err != nil {
			return err
		}
		return in.audit(ctx, "candidates.create", "%d entities, %d relations", tally.Entities, tally.Relations)
	})
	return tally, err
}

// requireReviewable refuses an incomplete extraction. It also refuses a change before the candidates exist, which would silently do
// nothing.
func (in *reviewTx) requireReviewable(ctx context.Context) error {
	err := extraction.RequireComplete(ctx, in, in.extraction)
	if err == nil && in.graph != nil && in.extraction.Grouped.IsZero() {
		return fault.Conflict.New("the task %[1]s has no candidates yet: make them with `sluice kg candidates %[1]s`, "+
			"or POST /api/candidates/from-mentions", in.extraction.ID)
	}
	return err
}

// Tally counts an extraction's candidates.
type Tally struct {
	Entities  int64 `bun:"entities" json:"entities"`
	Relations int64 `bun:"relations" json:"relations"`
	Pending   int64 `bun:"pending" json:"pending"`
	Approved  int64 `bun:"approved" json:"approved"`
	Rejected  int64 `bun:"rejected" json:"rejected"`
	Merged    int64 `bun:"merged" json:"merged"`
	// Published counts the approved and merged candidates that are published.
	Published int64 `bun:"published" json:"published"`
}

// Report is an extraction with the progress of its review.
type Report struct {
	extraction.Extraction
	Candidates Tally `json:"candidates"`
}

// Report returns an extraction with the counts of its candidates.
func (s *Service) Report(ctx context.Context, actor access.Actor, id string) (report *Report, err error) {
	err = s.withExtraction(ctx, actor, access.Viewer, id, func(ctx context.Context, in *reviewTx) error {
		report = &Report{Extraction: *in.extraction}
		if report.Status != extraction.Revoked {
			report.Candidates, err = in.tally(ctx)
		}
		return err
	})
	return report, err
}

func (in *reviewTx) tally(ctx context.Context) (tally Tally, err error) {
	err = in.sql(`
		select count(*) filter (where entity) as entities, count(*) filter (where not entity) as relations,
			count(*) filter (where status = 'pending') as pending, count(*) filter (where status = 'approved') as approved,
			count(*) filter (where status = 'rejected') as rejected, count(*) filter (where status = 'merged') as merged,
			count(publish_datetime) as published
		from (select true as entity, status, publish_datetime from sluice.kg_entity_candidate where task_id = ?0
			union all select false, status, publish_datetime from sluice.kg_relation_candidate where task_id = ?0) candidates`).Scan(ctx, &tally)
	return tally, err
}
