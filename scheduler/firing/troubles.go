package firing

import "github.com/sluice/sluice/internal/core/overview"

// Skipped is the condition that a schedule's last firing was missed or could not start. Its subject is kind/name.
const Skipped overview.ConditionKind = "skipped_firing"

// Troubles returns what the overview says about schedules.
func Troubles() overview.Troubles {
	return overview.Troubles{Conditions: []overview.ConditionQuery{
		{Kind: Skipped, SQL: `
		select lower(kind) || '/' || name as subject, 1 as count, coalesce(detail, skipped) as detail
		from sluice.schedule join sluice.resource on id = resource_id, lateral (
			select * from sluice.firing where firing.resource_id = resource.id order by fire_datetime desc limit 1) firing
		where skipped in ('refused', 'missed') and rule -> 'paused' is null and not exists (
			select from sluice.run where lower(run.resource) = lower(kind || '/' || name) and run.create_datetime >= firing.create_datetime and not dry_run)
		order by key`},
	}}
}
