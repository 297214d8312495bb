package review

import (
	"cmp"
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/platform/fault"
)

// maxIDs is how many candidates one decision may name. A Selection may pick any number.
const maxIDs = 10_000

// Verb is a kind of decision on candidates.
type Verb string

// The verbs. Reject and Reopen undo an approval or a merge.
const (
	Approve Verb = "approve"
	Reject  Verb = "reject"
	Merge   Verb = "merge"
	Reopen  Verb = "reopen"
)

// verbs maps each verb to the status that it sets, and to its action in the audit log.
var verbs = map[Verb]struct {
	status CandidateStatus
	action string
}{
	Approve: {CandidateApproved, "review.accept"},
	Reject:  {CandidateRejected, "review.reject"},
	Merge:   {CandidateMerged, "review.merge"},
	Reopen:  {CandidatePending, "review.reopen"},
}

// Decision applies to the candidates in IDs or, without IDs, to the extraction's pending candidates that match the Selection.
type Decision struct {
	IDs          []string `json:"ids,omitempty" doc:"Candidates of one task."`
	ExtractionID string   `json:"task_id,omitempty" doc:"Without ids: its pending candidates, of that kind, code and name."`
	Selection
	Into string `json:"into,omitempty" doc:"For a merge: the candidate that they mean."`
	// Revision is nil for a decision that overrides any earlier one.
	Revision *int64 `json:"revision,omitempty" minimum:"0" doc:"The task's revision when you read the candidates. If one has been decided on since, nothing changes."`
}

// Decided is the outcome of a decision.
type Decided struct {
	ExtractionID string          `json:"task_id"`
	Status       CandidateStatus `json:"status"`
	// Changed counts the candidates that did not already have that status.
	Changed int64 `json:"changed"`
	// Revision is the task's, after the decision.
	Revision int64 `json:"revision"`
}

// Decide applies a decision atomically: to all of its candidates, or to none.
func (s *Service) Decide(ctx context.Context, actor access.Actor, verb Verb, d Decision) (*Decided, error) {
	numbers, err := d.check(verb)
	if err != nil {
		return nil, err
	}
	decided := &Decided{ExtractionID: d.ExtractionID, Status: verbs[verb].status}
	err = s.change(ctx, actor, d.ExtractionID, func(ctx context.Context, in *reviewTx) (err error) {
		if err := in.requireReviewable(ctx); err != nil {
			return err
		}
		decided.Revision = in.extraction.Revision
		in.extraction.Revision++ // It is saved only if a candidate changes.
		detail := "all that were pending" + d.String()
		if len(numbers) == 0 {
			decided.Changed, err = in.decidePending(ctx, verb, d)
		} else {
			decided.Changed, detail, err = in.decideNamed(ctx, verb, numbers, d)
		}
		if err != nil || decided.Changed == 0 {
			return err
		}
		decided.Revision = in.extraction.Revision
		if err := extraction.Save(ctx, in, in.extraction); err != nil {
			return err
		}
		return in.audit(ctx, verbs[verb].action, "%d: %s", decided.Changed, detail)
	})
	return decided, err
}

// decidePending decides on the selected candidates that are pending. With a revision, it refuses if one of them has been
// reopened since, because the caller did not count that one.
func (in *reviewTx) decidePending(ctx context.Context, verb Verb, d Decision) (int64, error) {
	pending := func(t tables) *bun.RawQuery { return in.NewRaw(`status = 'pending' and ?`, d.condition(in, t)) }
	if d.Revision != nil {
		reopened, err := in.candidates(ctx, 1, func(t tables) *bun.RawQuery { return in.NewRaw(`revision > ? and ?`, *d.Revision, pending(t)) })
		if err != nil {
			return 0, err
		}
		if len(reopened) > 0 {
			return 0, d.requireCurrent(reopened[0])
		}
	}
	return in.setStatus(ctx, verbs[verb].status, pending)
}

// requireCurrent refuses a candidate that has been decided on since the caller read it.
func (d *Decision) requireCurrent(c Candidate) error {
	if d.Revision == nil || c.Revision <= *d.Revision {
		return nil
	}
	done := string(c.Status)
	if c.Status == CandidatePending {
		done = "reopened"
	}
	return fault.Conflict.New("nothing was changed, because %s has %s %s (%s) since you read it: look at it again, and then decide",
		c.ReviewedBy, done, c.ID, c.Title())
}

func (s Selection) String() (text string) {
	for _, part := range [][2]string{{"kind", string(s.Kind)}, {"code", s.Code}, {"name", s.Name}} {
		if part[1] != "" {
			text += ", " + part[0] + " " + part[1]
		}
	}
	return text
}

// check validates the decision, fills in its ExtractionID, and returns the numbers of the candidates in IDs.
func (d *Decision) check(verb Verb) (numbers []int64, err error) {
	switch _, known := verbs[verb]; {
	case !known:
		return nil, fault.NotFound.New("there is no decision %q: choose approve, reject, merge or reopen", verb)
	case (verb == Merge) != (d.Into != ""):
		return nil, fault.Invalid.New("a merge needs into, the candidate to merge into, and no other decision takes it")
	case len(d.IDs) > maxIDs:
		return nil, fault.Invalid.New("there are over %d ids: give task_id alone for all that are pending", maxIDs)
	case len(d.IDs) > 0 && d.Selection != Selection{}:
		return nil, fault.Invalid.New("give either ids, or kind, code and name")
	case len(d.IDs) == 0 && (d.IDs != nil || d.ExtractionID == "" || verb == Merge || verb == Reopen): // an empty list must not mean all
		return nil, fault.Invalid.New("no candidate is named: give ids or, to approve or reject all that are pending, task_id alone")
	}
	for _, id := range d.IDs {
		extractionID, number, err := parseCandidateID(id)
		if err != nil {
			return nil, err
		}
		if d.ExtractionID != "" && d.ExtractionID != extractionID {
			return nil, fault.Invalid.New("one decision is about one task, and %s is not a candidate of %s", id, d.ExtractionID)
		}
		d.ExtractionID, numbers = extractionID, append(numbers, number)
	}
	return numbers, nil
}

func (in *reviewTx) decideNamed(ctx context.Context, verb Verb, numbers []int64, d Decision) (changed int64, detail string, err error) {
	named, err := in.byNumbers(ctx, numbers)
	if err != nil {
		return 0, "", err
	}
	var into *Candidate
	if verb == Merge {
		if into, err = in.mergeTarget(ctx, d); err != nil {
			return 0, "", err
		}
	}
	var ids []string
	var changing, moving []int64
	for _, c := range named {
		if c.Status == verbs[verb].status && (into == nil || c.MergedInto == into.ID) {
			continue
		}
		if err := cmp.Or(allow(verb, c, into), d.requireCurrent(c)); err != nil {
			return 0, "", err
		}
		if ids, changing = append(ids, c.ID), append(changing, c.Number); verb == Merge || c.Status == CandidateMerged {
			moving = append(moving, c.Number)
		}
	}
	if len(changing) == 0 {
		return 0, "", nil
	}
	where := func(tables) *bun.RawQuery { return in.NewRaw(`number in (?)`, bun.List(changing)) }
	if changed, err = in.setStatus(ctx, verbs[verb].status, where); err == nil && len(moving) > 0 {
		err = in.redirect(ctx, moving, into)
	}
	for _, t := range bothKinds {
		if err == nil && (verb == Reject || verb == Reopen) {
			err = in.withdraw(ctx, t, in.sql(`select uid from ?1 where task_id = ?0 and ?2`, t.candidate, where(t)))
		}
	}
	if detail = strings.Join(ids, ", "); into != nil {
		detail += " into " + into.ID
	}
	return changed, detail, err
}

func allow(verb Verb, c Candidate, into *Candidate) error {
	switch {
	case c.Published:
		return fault.Conflict.New("%s (%s) is published: roll its task back first", c.ID, c.Title())
	case verb == Approve && c.Status == CandidateMerged:
		return fault.Conflict.New("%s (%s) is merged into %s, and goes with that one: approve that, or reopen this", c.ID, c.Title(), c.MergedInto)
	case verb == Merge:
		return allowMerge(c, into)
	}
	return nil
}

// setStatus sets the status of the matching candidates, and creates confirm rows for the ones that it approves.
func (in *reviewTx) setStatus(ctx context.Context, status CandidateStatus, where func(tables) *bun.RawQuery) (total int64, err error) {
	for _, t := range bothKinds {
		changed, err := in.confirm(ctx, t, in.sql(`update ?1 set status = ?2, reviewed_by = ?3, revision = ?4 where task_id = ?0 and ?5 returning *`,
			t.candidate, status, in.actor.Name, in.extraction.Revision, where(t)))
		if err != nil {
			return 0, err
		}
		total += changed
	}
	return total, nil
}

// confirm runs a statement that returns candidates, and upserts the confirm rows of the approved ones. It counts all of them.
func (in *reviewTx) confirm(ctx context.Context, t tables, candidates *bun.RawQuery) (count int64, err error) {
	err = in.NewRaw(`
		with given as (?0), confirmed as (
			insert into ?1 as confirm (uid, tenant, graph, code, properties, ?2)
			select distinct on (uid) uid, tenant, ?3, code, properties, ?2 from given where status = 'approved' order by uid
			on conflict (uid) do update set status = 'CONFIRMED', sync_status = 'PENDING' where confirm.status = 'ROLLED_BACK')
		select count(*) from given`, candidates, t.confirm, t.own, in.graph.ID).Scan(ctx, &count)
	return count, err
}

// withdraw deletes the CONFIRMED rows among uids that no approved candidate supports any more. A row that may still be in the target
// becomes ROLLED_BACK instead, so that a sync deletes it there.
func (in *reviewTx) withdraw(ctx context.Context, t tables, uids *bun.RawQuery) error {
	return in.exec(ctx, `
		with orphans as (
			select array_agg(uid) as uids from (?3) given where not exists (select from ?1 where uid = given.uid and status = 'approved' offset 0)),
		deleted as (delete from ?2 where uid = any ((table orphans)::uuid[]) and status = 'CONFIRMED' and not projected)
		update ?2 set status = 'ROLLED_BACK' where uid = any ((table orphans)::uuid[]) and status = 'CONFIRMED' and projected`,
		t.candidate, t.confirm, uids)
}
