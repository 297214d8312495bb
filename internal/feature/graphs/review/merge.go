package review

import (
	"context"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/platform/fault"
)

// mergeTarget returns the candidate to merge into, which may belong to another extraction in the same graph. If that candidate is itself
// merged, mergeTarget follows the merge, provided that the caller has seen it.
func (in *reviewTx) mergeTarget(ctx context.Context, d Decision) (*Candidate, error) {
	into, err := in.findInGraph(ctx, d.Into)
	if err == nil && into.Status == CandidateMerged && into.ExtractionID == in.extraction.ID {
		err = d.requireCurrent(*into)
	}
	if err == nil && into.Status == CandidateMerged {
		into, err = in.findInGraph(ctx, into.MergedInto)
	}
	switch {
	case err != nil:
		return nil, err
	case into.Status == CandidateRejected || into.Status == CandidateMerged:
		return nil, fault.Conflict.New("%s (%s) is %s, so nothing can be merged into it", into.ID, into.Title(), into.Status)
	case into.ExtractionID != in.extraction.ID && into.Status != CandidateApproved:
		return nil, fault.Conflict.New("%s (%s) is of another task, and must be approved there first", into.ID, into.Title())
	}
	return into, nil
}

func (in *reviewTx) findInGraph(ctx context.Context, id string) (*Candidate, error) {
	extractionID, number, err := parseCandidateID(id)
	if err != nil {
		return nil, err
	}
	other := *in
	other.extraction, err = extraction.Find(ctx, in, in.actor, access.Viewer, extractionID)
	switch {
	case fault.KindOf(err) == fault.NotFound || err == nil && other.extraction.Status == extraction.Revoked:
		return nil, candidateNotFound(id)
	case err != nil:
		return nil, err
	case other.extraction.Graph != in.graph.ID:
		return nil, fault.Conflict.New("%s is in the graph %s, and this task in %s", id, other.extraction.Graph, in.graph.ID)
	}
	found, err := other.byNumbers(ctx, []int64{number})
	if err != nil {
		return nil, err
	}
	return &found[0], nil
}

func allowMerge(c Candidate, into *Candidate) error {
	switch {
	case c.Kind != extraction.Entity || into.Kind != extraction.Entity:
		return fault.Invalid.New("only entities are merged: relations follow their ends")
	case c.Code != into.Code:
		return fault.Invalid.New("%s has the code %s and %s has %s: only entities of one code are merged", c.Name, c.Code, into.Name, into.Code)
	case c.Key == into.UID:
		return fault.Invalid.New("%s (%s) cannot be merged into itself", c.ID, c.Name)
	case c.Locked:
		return fault.Conflict.New("%s (%s) is locked by its approval: reopen it first", c.ID, c.Name)
	}
	return nil
}

// redirect points entities, and the entities merged into them, at into. If into is nil, it undoes their merge.
func (in *reviewTx) redirect(ctx context.Context, numbers []int64, into *Candidate) error {
	var moved []struct {
		Number    int64
		Published bool
	}
	statement := in.sql(`
		update sluice.kg_entity_candidate set uid = key, merged_into = null, merged_name = null where task_id = ?0 and number in (?1)
		returning number, false as published`, bun.List(numbers))
	if into != nil {
		statement = in.sql(`
			update sluice.kg_entity_candidate set uid = ?2, merged_into = ?3, merged_name = ?4, reviewed_by = ?5, revision = ?6
			where task_id = ?0 and (number in (?1) or merged_into in (select ?0 || '-' || number from unnest(array[?1]) number))
			returning number, publish_datetime is not null as published`,
			bun.List(numbers), into.UID, into.ID, into.Name, in.actor.Name, in.extraction.Revision)
	}
	if err := statement.Scan(ctx, &moved); err != nil {
		return err
	}
	numbers = nil
	for _, entity := range moved {
		if numbers = append(numbers, entity.Number); entity.Published {
			return errMovesPublished
		}
	}
	return in.redirectRelations(ctx, numbers)
}

var errMovesPublished = fault.Conflict.New("that would move something that this task has published: roll the task back first")

// redirectRelations updates the relations that end at the given entities, after those have been merged or unmerged.
func (in *reviewTx) redirectRelations(ctx context.Context, entityNumbers []int64) error {
	touching := in.sql(`task_id = ?0 and (from_number in (?1) or to_number in (?1))`, bun.List(entityNumbers))
	var before []string
	var published bool
	err := in.NewRaw(`select array_agg(uid), count(publish_datetime) > 0 from sluice.kg_relation_candidate where ?`, touching).
		Scan(ctx, pgdialect.Array(&before), &published)
	if published {
		return errMovesPublished
	}
	if err != nil || len(before) == 0 {
		return err
	}
	_, err = in.confirm(ctx, relations, in.sql(`
		update sluice.kg_relation_candidate set (from_uid, from_name, to_uid, to_name, uid) = (
			select head_uid, head_name, tail_uid, tail_name, sluice.kg_relation_uid(code, head_uid, tail_uid)
			from (select coalesce(min(uid::text)::uuid, from_uid), coalesce(min(merged_name), min(name), from_name)
					from sluice.kg_entity_candidate where task_id = ?0 and number = from_number) head (head_uid, head_name),
				(select coalesce(min(uid::text)::uuid, to_uid), coalesce(min(merged_name), min(name), to_name)
					from sluice.kg_entity_candidate where task_id = ?0 and number = to_number) tail (tail_uid, tail_name))
		where ?1 returning *`, touching))
	if err != nil {
		return err
	}
	return in.withdraw(ctx, relations, in.NewRaw(`select unnest(?::uuid[]) as uid`, pgdialect.Array(before)))
}
