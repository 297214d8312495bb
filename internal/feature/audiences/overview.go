package audiences

import (
	"net/url"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/shell/console"
)

// undeliveredSteps is the overview's count of the steps that an audience's ended runs left due. Its subject is the audience's name.
const undeliveredSteps overview.ConditionKind = "undelivered_steps"

var troubles = overview.Troubles{
	Conditions: []overview.ConditionQuery{
		{Kind: undeliveredSteps, SQL: `
		with idle as materialized (
			select audience.id, audience.name from sluice.audience join sluice.resource on resource.id = resource_id
			where not exists (select from sluice.run where lane = key and end_datetime is null))
		select name as subject, count from idle, lateral (select count(*) from sluice.delivery where audience_id = idle.id and due) undone
		where count > 0 order by name`},
	},
	Held: heldRuns,
}

// heldRuns selects the ids of the runs that wait for approval.
const heldRuns = `select run_id from sluice.selection where state = 'held'`

// findings describe those conditions for the console.
var findings = map[overview.ConditionKind]func(*console.Visit, overview.Condition) console.Finding{
	undeliveredSteps: func(v *console.Visit, c overview.Condition) console.Finding {
		return console.Finding{
			Tone: "warn", Badge: "partial", Title: "audience/" + c.Subject, Link: "/deliveries?audience=" + url.QueryEscape(c.Subject),
			Summary: v.Say("steps that wait for its next run: %s", humanize.Comma(c.Count)),
		}
	},
}
