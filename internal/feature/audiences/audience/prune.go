package audience

import "github.com/sluice/sluice/internal/core/prune"

// Pruning deletes old deliveries, and then the frozen records and the selections that nothing refers to any more.
//
// A member keeps the last successful delivery of each step, and a key with a due delivery keeps all its deliveries. applySQL reads
// them to decide who gets a leave. So most rows of a large audience stay, and each pruning step walks its table only once, by key.
func Pruning() prune.Rules {
	const awaitsApproval = `exists (select from sluice.selection where run_id = run.id and state in ('held', 'approved'))`
	return prune.Rules{KeepRun: awaitsApproval, Steps: []prune.Step{
		{Name: "deliveries", SQL: `
			with page as materialized (
				select id, audience_id, key, step, due, sent_datetime, selection_id from sluice.delivery
				where id > coalesce(nullif(?2, '')::int8, 0) order by id limit ?1
			), gone as (
				delete from sluice.delivery where id = any (array(
					select id from page, lateral (
						select bool_or(other.due) as owed, bool_or(other.step = page.step and other.id > page.id and status = 'delivered') as superseded
						from sluice.delivery other where other.key = page.key and other.audience_id = page.audience_id) history
					where not due and coalesce(sent_datetime, (select create_datetime from sluice.selection where selection.id = selection_id)) < ?0
						and not owed and (superseded or (select true from sluice.member where member.audience_id = page.audience_id and member.key = page.key) is null)))
				returning id)
			select (select count(*) from gone), (select max(id)::text from page)`},
		{Name: "frozen records", SQL: `
			with page as materialized (
				select ctid, selection_id, key from sluice.selection_member
				where (selection_id, key) > (coalesce(nullif(split_part(?2, ' ', 1), '')::int8, 0), substr(?2, strpos(?2, ' ') + 1))
				order by selection_id, key limit ?1
			), gone as (
				delete from sluice.selection_member where ctid = any (array(
					select page.ctid from page, lateral (
						select audience_id from sluice.selection where id = selection_id and state = 'applied' and create_datetime < ?0 offset 0) old
					where (select record_id from sluice.member where member.audience_id = old.audience_id and member.key = page.key) is distinct from selection_id
						and (select count(*) from sluice.delivery where delivery.key = page.key and delivery.audience_id = old.audience_id and record_id = page.selection_id) = 0))
				returning 1)
			select (select count(*) from gone), (select selection_id || ' ' || key from page order by selection_id desc, key desc limit 1)`},
		{Name: "selections", SQL: `
			with gone as (
				delete from sluice.selection where id in (
					select id from sluice.selection where create_datetime < ?0 and state not in ('held', 'approved')
						and not exists (select from sluice.run where run.id = run_id)
						and not exists (select from sluice.selection_member where selection_id = selection.id)
					except select applied_id from sluice.audience
					except select distinct selection_id from sluice.delivery)
				returning 1)
			select count(*), null::text from gone`},
	}}
}
