package review

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
)

const sampleRows = 20

// Impact is the effect on a graph of publishing, rolling back or revoking an extraction.
type Impact struct {
	ExtractionID string  `json:"task_id"`
	DryRun       bool    `json:"dry_run"`
	Nodes        Changes `json:"nodes"`
	Edges        Changes `json:"edges"`
	// Sample lists the first nodes that change.
	Sample []NodeChange `json:"sample"`
	// Pending counts the candidates that nobody has decided on, which stay out.
	Pending int64 `json:"pending"`
	// Blocked is true if the extraction cannot be published. Blocks counts the causes, and Reasons lists the first of them.
	Blocked bool     `json:"blocked"`
	Blocks  int64    `json:"blocks"`
	Reasons []Reason `json:"reasons"`
	// Digest identifies all that a dry run would change.
	Digest string `json:"digest,omitempty"`
	// RunID is the run that takes the changes to the target.
	RunID string `json:"run_id,omitempty"`
}

// Changes counts nodes or edges.
type Changes struct {
	Added   int64 `bun:"added" json:"added"`
	Updated int64 `bun:"updated" json:"updated"`
	Removed int64 `bun:"removed" json:"removed"`
	// Unchanged counts those that another published extraction already provides, with the same values.
	Unchanged int64 `bun:"unchanged" json:"unchanged"`
}

func (c Changes) String() string {
	return fmt.Sprintf("%s added, %s updated, %s removed, %s unchanged",
		humanize.Comma(c.Added), humanize.Comma(c.Updated), humanize.Comma(c.Removed), humanize.Comma(c.Unchanged))
}

// changesGraph reports whether the graph changes.
func (c Changes) changesGraph() bool { return c.Added+c.Updated+c.Removed > 0 }

// NodeChange is what happens to one node.
type NodeChange struct {
	Change string `bun:"change" json:"change" enum:"added,updated,removed"`
	Code   string `bun:"code" json:"code"`
	Name   string `bun:"name" json:"name"`
}

// Reason is a cause that blocks publishing: an end of an approved relation would not be in the graph.
type Reason struct {
	RelationID string `bun:"relation_id" json:"candidate_id"`
	Code       string `bun:"code" json:"code"`
	From       string `bun:"from_name" json:"from"`
	To         string `bun:"to_name" json:"to"`
	EndCode    string `bun:"end_code" json:"end_code"`
	EndName    string `bun:"end_name" json:"end_name"`
	// EndID is the candidate for that end, if the extraction has one, and EndStatus its status.
	EndID     string          `bun:"end_id" json:"end_id,omitempty"`
	EndStatus CandidateStatus `bun:"end_status" json:"end_status,omitempty"`
	// Elsewhere is the id of another extraction that has approved that end, but is not published.
	Elsewhere string `bun:"elsewhere" json:"elsewhere,omitempty"`
	Message   string `bun:"-" json:"message"`
	Total     int64  `bun:"total" json:"-"`
}

func (r Reason) explain() string {
	why := "no entity was found for it: reject the relation"
	switch {
	case r.Elsewhere != "":
		why = "only the task " + r.Elsewhere + " has approved it: publish that first"
	case r.EndStatus == CandidateMerged:
		why = r.EndID + " is merged into one that is not approved"
	case r.EndID != "":
		why = fmt.Sprintf("%s is %s", r.EndID, r.EndStatus)
	}
	return fmt.Sprintf("%s (%q %s %q) lacks a confirmed end, the %s %q: %s", r.RelationID, r.From, r.Code, r.To, r.EndCode, r.EndName, why)
}

// direction holds the SQL fragments that differ between publishing and undoing. Each is about a candidate or its uid.
type direction struct {
	// moving matches this extraction's candidates that enter or leave. supports matches all candidates that are published afterwards.
	moving, supports string
	// more selects further nodes that may be affected. stays matches the nodes that are in the graph afterwards.
	more, stays string
}

var (
	// A merged candidate is published together with the one that it was merged into.
	publishing = direction{
		moving:   `publish_datetime is null and status in ('approved', 'merged')`,
		supports: `publish_datetime is not null or task_id = ?0 and status in ('approved', 'merged')`,
		stays:    `approved > 0 or confirm.status = 'PUBLISHED'`,
	}
	undoing = direction{
		moving:   `publish_datetime is not null`,
		supports: `publish_datetime is not null and task_id <> ?0`,
		more:     `union select unnest(array[from_uid, to_uid]) from sluice.kg_relation_candidate where task_id = ?0 and publish_datetime is not null`,
		stays: `supports > 0
			or exists (select from sluice.kg_relation_candidate where from_uid = touched.uid and publish_datetime is not null and task_id <> ?0 offset 0)
			or exists (select from sluice.kg_relation_candidate where to_uid = touched.uid and publish_datetime is not null and task_id <> ?0 offset 0)`,
	}
)

// Of the candidates that support a row, the first one published supplies the name, and the last one supplies each property. An approved
// candidate takes precedence over a merged one.
const (
	mergedProperties = `coalesce(sluice.kg_overlay(properties order by status = 'approved', publish_datetime, number) filter (where supports), '{}') as properties`
	changeOf         = `case when confirm.status <> 'PUBLISHED' then 'added' when not stays then 'removed' when same then 'unchanged' else 'updated' end as change`
)

// plan returns the SQL that computes the new state of each affected confirm row, into temporary tables.
func (d direction) plan() string {
	return `
		create temporary table planned_node on commit drop as
		select uid, code, name, planned.properties, ` + changeOf + ` from (
			select touched.uid, confirm.code, coalesce(support.name, confirm.name) as name, support.properties, confirm.status, ` + d.stays + ` as stays,
				(coalesce(support.name, confirm.name), support.properties) = (confirm.name, confirm.properties) as same
			from (select distinct uid from sluice.kg_entity_candidate where task_id = ?0 and ` + d.moving + ` ` + d.more + `) touched,
				lateral (select * from sluice.kg_entity_confirm where uid = touched.uid offset 0) confirm,
				lateral (
					select count(*) filter (where supports) as supports, count(*) filter (where supports and status = 'approved') as approved, ` + mergedProperties + `,
						(array_agg(name order by publish_datetime) filter (where supports and status = 'approved'))[1] as name
					from (select *, ` + d.supports + ` as supports from sluice.kg_entity_candidate where uid = touched.uid) candidates) support
			offset 0) planned, lateral (select status) confirm
		where stays or confirm.status = 'PUBLISHED';

		create temporary table planned_edge on commit drop as
		select touched.uid, support.properties, ` + changeOf + `
		from (select distinct uid from sluice.kg_relation_candidate where task_id = ?0 and ` + d.moving + `) touched,
			lateral (select * from sluice.kg_relation_confirm where uid = touched.uid offset 0) confirm,
			lateral (
				select count(*) filter (where supports) > 0 as stays, ` + mergedProperties + `
				from (select *, ` + d.supports + ` as supports from sluice.kg_relation_candidate where uid = touched.uid) candidates) support,
			lateral (select support.properties = confirm.properties as same) compared;

		create index on planned_node (uid);
		analyze planned_node (uid, change), planned_edge (uid, change)`
}

func (in *reviewTx) impact(ctx context.Context, d direction) (*Impact, error) {
	impact := &Impact{ExtractionID: in.extraction.ID, DryRun: in.graph == nil, Sample: []NodeChange{}, Reasons: []Reason{}}
	const count = `
		select count(*) filter (where change = 'added') as added, count(*) filter (where change = 'updated') as updated,
			count(*) filter (where change = 'removed') as removed, count(*) filter (where change = 'unchanged') as unchanged from `
	err := in.exec(ctx, d.plan())
	if err == nil {
		err = in.NewRaw(count+`planned_node`).Scan(ctx, &impact.Nodes)
	}
	if err == nil {
		err = in.NewRaw(count+`planned_edge`).Scan(ctx, &impact.Edges)
	}
	if err == nil {
		err = in.NewRaw(`select change, code, name from planned_node where change <> 'unchanged' order by change desc, code, name limit ?`, sampleRows).
			Scan(ctx, &impact.Sample)
	}
	return impact, err
}

// digest hashes the plan. A revocation also withdraws unpublished approvals, so its digest includes the revision.
func (in *reviewTx) digest(ctx context.Context, action string) (digest string, err error) {
	if action == "revoke" {
		action = fmt.Sprint(action, in.extraction.Revision)
	}
	err = in.sql(`
		select md5(concat_ws(' ', ?0, ?1,
			(select coalesce(sum(hashtextextended(planned_node::text, 0)), 0) from planned_node),
			(select coalesce(sum(hashtextextended(planned_edge::text, 0)), 0) from planned_edge)))`, action).Scan(ctx, &digest)
	return digest, err
}

// findBlocks adds to impact the reasons that block publishing. The plan for publishing must have been computed.
func (in *reviewTx) findBlocks(ctx context.Context, impact *Impact) error {
	err := in.sql(`
		select relation_id, code, from_name, to_name, end_code, end_name, total, own.id as end_id, own.status as end_status,
			(select min(task_id) filter (where status = 'approved') from sluice.kg_entity_candidate where uid = end_uid) as elsewhere
		from (
			select id as relation_id, code, from_name, to_name, ends.*, count(*) over () as total
			from sluice.kg_relation_candidate, lateral (
				values (from_uid, from_number, from_code, from_name), (to_uid, to_number, to_code, to_name)) ends (end_uid, end_number, end_code, end_name)
			where task_id = ?0 and `+publishing.moving+` and not exists (select from planned_node where uid = end_uid offset 0)
				and not exists (select from sluice.kg_entity_confirm where uid = end_uid and status = 'PUBLISHED' offset 0)
			order by number limit ?1) blocked
		left join lateral (select id, status from sluice.kg_entity_candidate where task_id = ?0 and number = end_number offset 0) own on true`,
		sampleRows).Scan(ctx, &impact.Reasons)
	for i, reason := range impact.Reasons {
		impact.Reasons[i].Message, impact.Blocked, impact.Blocks = reason.explain(), true, reason.Total
	}
	return err
}
