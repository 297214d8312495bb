package graphs

import (
	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/shell/console"
)

// failedExtractions is the overview's condition for graph tasks that have failed. Its subject is the id of the newest one.
const failedExtractions overview.ConditionKind = "failed_extractions"

var troubles = overview.Troubles{
	Conditions: []overview.ConditionQuery{
		{Kind: failedExtractions, SQL: `
		select id as subject, count(*) over () as count, coalesce(error, '') as detail from sluice.kg_task
		where status = 'failed' and tenant = ?1 and (create_datetime > ?0 or exists (
			select from sluice.audit_log where lower(target) = lower('kg_task/' || kg_task.id) and create_datetime > ?0))
		order by create_datetime desc limit 1`},
	},
	Watched: `select lower('graph/' || id) from sluice.kg_graph`,
}

// findings describe the overview's conditions in the console.
var findings = map[overview.ConditionKind]func(*console.Visit, overview.Condition) console.Finding{
	failedExtractions: func(v *console.Visit, c overview.Condition) console.Finding {
		return console.Finding{
			Tone: "bad", Badge: "failed", Title: v.Say("Graph tasks"), Link: "/graph?status=failed",
			Summary: v.Say("graph tasks failed: %s", humanize.Comma(c.Count)), Detail: c.Detail,
		}
	},
}
