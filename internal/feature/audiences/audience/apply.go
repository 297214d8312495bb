package audience

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/worker"
)

// Deliveries are split into at most maxDeliveryTasks tasks, of at least minTaskDeliveries each. More tasks would only wait at the rate limit.
const minTaskDeliveries, maxDeliveryTasks = 250, 32

// applySQL changes the members, and inserts the deliveries that become due. ?0 is the audience, ?1 the selection and ?2 the run.
// ?3, ?4 and ?5 are the onLeave, onEnter and onEach steps. ?6 and ?9 are the onEnter and onLeave steps that are new. ?7 says
// whether the audience keeps members, and ?8 whether the members who stay have no record yet.
//
// Rows are found through subqueries, one key at a time, so that bad statistics cannot cause a quadratic join.
const applySQL = `
	-- Insert the leaves. Skip a member whose enter is still due, if nothing was sent for it since this step's last leave.
	insert into sluice.delivery (audience_id, selection_id, run_id, event, step, key, record_id)
	select ?0, ?1, ?2, 'audience.left', step, key, (select record_id from sluice.member where audience_id = ?0 and key = moved.key)
	from sluice.selection_member moved, unnest(?3::text[]) with ordinality steps (step, place)
	where selection_id = ?1 and move = 'leave' and (
		select bool_or(due and event = 'audience.entered') is not true
			or max(id) filter (where attempts > 0 and event <> 'audience.left')
				> coalesce(max(id) filter (where status = 'delivered' and delivery.step = steps.step), 0)
		from sluice.delivery where key = moved.key and audience_id = ?0)
	order by place, key;

	-- Pass the due leaves of a replaced step to the new steps. Otherwise fixing a step's URL would lose them.
	insert into sluice.delivery (audience_id, selection_id, run_id, event, step, key, record_id)
	select ?0, ?1, ?2, 'audience.left', step, key, record_id
	from unnest(?9::text[]) with ordinality steps (step, place), (
		select distinct key, record_id from sluice.delivery
		where audience_id = ?0 and due and event = 'audience.left' and step <> all (?3::text[])) owed
	where (select move from sluice.selection_member where selection_id = ?1 and key = owed.key) is null
	order by place, key;

	-- Take over the due deliveries of earlier runs, unless the member has moved again or the step is gone. Keep an onEach
	-- delivery only if another step for that match was delivered: that step may have ended the match, so no run would find it again.
	-- Mark an enter as stale, so that it gets the current record, unless its last call must be repeated unchanged.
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

	-- Insert the enters and matches. This is a new step's only chance to reach a member whose key is repeated, so it uses the record of the enter.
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

// Apply handles an AUDIENCE_APPLY task. It applies an approved diff, unless another run has selected since the approval.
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
		runID, err := runIDOf(ctx, tx, task)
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
	_, err := tx.ExecContext(ctx, `set local enable_nestloop = on; set local jit = off;`+advanceSequenceSQL+applySQL, sel.AudienceID, sel.ID, runID,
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
		where place % greatest(?, total / ? + 1) = 0 order by key`, sel.AudienceID, minTaskDeliveries, maxDeliveryTasks).Scan(ctx, &starts)
	for i, start := range starts {
		keys := Range{SelectionID: sel.ID, RunID: runID, From: start}
		if i+1 < len(starts) {
			keys.To = starts[i+1]
		}
		tx.Spawn(DeliverTask.Request(keys, worker.WithSummary(fmt.Sprintf("%s, part %d of %d", now.Name, i+1, len(starts)))))
	}
	return err
}

// outdateHeld marks an audience's held or approved selection as outdated, and deletes its frozen diff.
func outdateHeld(ctx context.Context, tx bun.IDB, audienceID int32) error {
	_, err := tx.ExecContext(ctx, `
		with outdated as (update sluice.selection set state = 'outdated' where audience_id = ? and state in ('held', 'approved') returning id)
		delete from sluice.selection_member where selection_id = any (array(select id from outdated))`, audienceID)
	return err
}
