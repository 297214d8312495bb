package audience

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/worker"
)

// Deliveries are split into tasks of at least minRange, and into at most maxRanges. More would only queue at the limit.
const minRange, maxRanges = 250, 32

// applying changes the members, and makes the steps due. ?0 is the audience, ?1 the selection and ?2 the run. ?3, ?4
// and ?5 are the onLeave, onEnter and onEach steps, and ?6 and ?9 the onEnter and onLeave steps that are new. ?7 says
// whether members are kept, and ?8 whether those who stay have no record yet.
//
// Rows are found through subqueries, one key at a time, which no statistics can turn into a quadratic join.
const applying = `
	-- A leave, unless the member's enter is still due, and nothing was sent for it since this step last took it out.
	insert into sluice.delivery (audience_id, selection_id, run_id, event, step, key, record_id)
	select ?0, ?1, ?2, 'audience.left', step, key, (select record_id from sluice.member where audience_id = ?0 and key = moved.key)
	from sluice.selection_member moved, unnest(?3::text[]) with ordinality steps (step, place)
	where selection_id = ?1 and move = 'leave' and (
		select bool_or(due and event = 'audience.entered') is not true
			or max(id) filter (where attempts > 0 and event <> 'audience.left')
				> coalesce(max(id) filter (where status = 'delivered' and delivery.step = steps.step), 0)
		from sluice.delivery where key = moved.key and audience_id = ?0)
	order by place, key;

	-- A leave that a replaced step still owed passes to the new ones, or mending a step's URL would lose it.
	insert into sluice.delivery (audience_id, selection_id, run_id, event, step, key, record_id)
	select ?0, ?1, ?2, 'audience.left', step, key, record_id
	from unnest(?9::text[]) with ordinality steps (step, place), (
		select distinct key, record_id from sluice.delivery
		where audience_id = ?0 and due and event = 'audience.left' and step <> all (?3::text[])) owed
	where (select move from sluice.selection_member where selection_id = ?1 and key = owed.key) is null
	order by place, key;

	-- What earlier runs left undone is this run's now, unless the member has moved again or the step is gone. A match
	-- is kept only if another of its steps was done: that may be what ended it, so that no run would find it again.
	-- An enter gets the present record, unless it is still waiting for its call to be repeated as it was.
	update sluice.delivery set (due, status, run_id, failures, stale) = (
		select kept, case when not kept then 'dropped' when attempts > 0 then 'attempted' else 'pending' end,
			case when kept then ?2 else run_id end, 0, event = 'audience.entered' and (stale or status <> 'attempted')
		from (select (select move from sluice.selection_member where selection_id = ?1 and key = delivery.key) offset 0) moved (move), lateral (
			select case when step <> all (?5::text[]) then step = any (?3::text[] || ?4::text[]) and coalesce(move, 'stay') in ('stay', 'repeat')
				else move is null and (
					select bool_or(done.selection_id = delivery.selection_id and done.status = 'delivered')
					from sluice.delivery done where done.key = delivery.key and done.audience_id = ?0) end as kept) decided)
	where audience_id = ?0 and due and selection_id <> ?1;

	delete from sluice.member where ctid = any (array(
		select (select ctid from sluice.member where audience_id = ?0 and key = moved.key)
		from sluice.selection_member moved where selection_id = ?1 and move = 'leave'));
	insert into sluice.member (audience_id, key, record_id)
	select ?0, key, ?1 from sluice.selection_member where selection_id = ?1 and ?7 and (move = 'enter' or move = 'stay' and ?8)
	on conflict (audience_id, key) do update set record_id = excluded.record_id;

	-- A new step has this one chance to reach a member whose key is repeated, with the record that it entered with.
	insert into sluice.delivery (audience_id, selection_id, run_id, event, step, key, record_id)
	select ?0, ?1, ?2, case when step = any (?5::text[]) then 'audience.matched' else 'audience.entered' end, step, key,
		case when move = 'repeat' then (select record_id from sluice.member where audience_id = ?0 and key = moved.key) else ?1 end
	from sluice.selection_member moved, unnest(?4::text[] || ?5::text[]) with ordinality steps (step, place)
	where selection_id = ?1 and (move = 'enter' or move = 'stay' and step = any (?5::text[]) or move <> 'leave' and step = any (?6::text[]))
	order by place, key;

	update sluice.selection set state = 'applied' where id = ?1;
	update sluice.audience set applied_id = ?1 where id = ?0`

// Approval is the arguments of an AUDIENCE_APPLY task.
type Approval struct {
	SelectionID int64 `json:"selection_id"`
}

// Apply applies an approved diff, unless a run that was ahead of it has selected since.
func Apply(ctx context.Context, task worker.Task, approval Approval) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		sel, audience, err := lockSelection(ctx, tx, approval.SelectionID, Approved)
		if err != nil {
			return err
		}
		last, err := loadSelection(ctx, tx, audience.AppliedID)
		if err != nil {
			return err
		}
		runID, err := runOf(ctx, tx, task)
		if err != nil {
			return err
		}
		sel.count(tx)
		return apply(ctx, tx, sel, last, runID)
	})
}

// apply makes a frozen diff the audience's state, and spawns the tasks that deliver all that is due.
func apply(ctx context.Context, tx worker.Tx, sel, last *selection, runID string) error {
	now := &sel.snapshot
	added := func(event actions.Event) any { return pgdialect.Array(now.addedSince(&last.snapshot, event)) }
	steps := func(event actions.Event) any { return pgdialect.Array(now.stepIDs(event)) }
	_, err := tx.ExecContext(ctx, `set local enable_nestloop = on; set local jit = off;`+advanceSequenceSQL+applying, sel.AudienceID, sel.ID, runID,
		steps(actions.Left), steps(actions.Entered), steps(actions.Matched), added(actions.Entered),
		now.keepsMembers(), now.readsRecords() && !last.snapshot.readsRecords(), added(actions.Left))
	if err == nil {
		err = reissueChangedSteps(ctx, tx, sel, last)
	}
	if err != nil {
		return fmt.Errorf("apply the diff: %w", err)
	}
	var starts []string
	err = tx.NewRaw(`
		select distinct key from (
			select key, row_number() over (order by key) - 1 as place, count(*) over () as total from sluice.delivery where audience_id = ? and due) due
		where place % greatest(?, total / ? + 1) = 0 order by key`, sel.AudienceID, minRange, maxRanges).Scan(ctx, &starts)
	for i, start := range starts {
		keys := Range{SelectionID: sel.ID, RunID: runID, From: start}
		if i+1 < len(starts) {
			keys.To = starts[i+1]
		}
		tx.Spawn(DeliverTask.Request(keys, worker.WithSummary(fmt.Sprintf("%s, part %d of %d", now.Name, i+1, len(starts)))))
	}
	return err
}

// outdate ends the wait of an audience's held selection, if it has one.
func outdate(ctx context.Context, tx bun.IDB, audienceID int32) error {
	_, err := tx.ExecContext(ctx, `
		with outdated as (update sluice.selection set state = 'outdated' where audience_id = ? and state in ('held', 'approved') returning id)
		delete from sluice.selection_member where selection_id = any (array(select id from outdated))`, audienceID)
	return err
}
