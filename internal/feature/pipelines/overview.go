package pipelines

import (
	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/shell/console"
)

// The conditions that the overview shows.
const (
	// stoppedTables and rowsToReplay have a pipeline's name for their subject.
	stoppedTables overview.ConditionKind = "stopped_tables"
	rowsToReplay  overview.ConditionKind = "rows_to_replay"
	// retainedWAL counts the bytes that a pipeline's slot holds back, once they are over its limit. sourceWarnings counts a
	// pipeline's warnings about its source's settings. Both have the pipeline's name for their subject.
	retainedWAL    overview.ConditionKind = "retained_wal"
	sourceWarnings overview.ConditionKind = "source_warnings"
)

const pipelineTables = `sluice.pipeline_table join sluice.pipeline on pipeline.id = pipeline_id and not retired join sluice.resource on resource.id = resource_id`

var troubles = overview.Troubles{
	Conditions: []overview.ConditionQuery{
		{Kind: stoppedTables, SQL: `
		select name as subject, count(*), min(pipeline_table.target || ': ' || detail) as detail from ` + pipelineTables + `
		where state = 'stopped' group by name order by name`},
		{Kind: rowsToReplay, SQL: `select name as subject, sum(waiting)::int8 as count from ` + pipelineTables + ` where waiting > 0 group by name order by name`},
		{Kind: retainedWAL, SQL: `
		select name as subject, retained_bytes as count from sluice.pipeline join sluice.resource on resource.id = resource_id
		where retained_notified and not retired order by name`},
		{Kind: sourceWarnings, SQL: `
		select name as subject, cardinality(warnings) as count, warnings[1] as detail from sluice.pipeline join sluice.resource on resource.id = resource_id
		where warnings <> '{}' and not retired order by name`},
	},
	// A continuous pipeline's run does not end, so its recovery shows in how far the target has come.
	Repaired: `exists (
		select from sluice.pipeline join sluice.resource on resource.id = resource_id
		where key = lower(run.resource) and not retired and current_datetime > run.end_datetime)`,
	// A replay does not read the pipeline's source.
	Incomplete: `run.status <> 'partial' and run.resource like 'pipeline/%'
		and exists (select from sluice.task where run_id = later.id and type = '` + handlers.PipelineReplay + `')`,
}

// findings word those conditions for the console.
var findings = map[overview.ConditionKind]func(*console.Visit, overview.Condition) console.Finding{
	stoppedTables: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(c, "bad", "stopped", "", v.Say("tables stopped: %d", c.Count))
	},
	rowsToReplay: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(c, "warn", "rows.rejected", "/rejected", v.Say("rejected rows to replay: %s", humanize.Comma(c.Count)))
	},
	retainedWAL: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(c, "warn", "Warning", "", v.Say("its slot holds back %s of its source's WAL", console.FormatBytes(c.Count)))
	},
	sourceWarnings: func(v *console.Visit, c overview.Condition) console.Finding {
		return finding(c, "warn", "Warning", "", v.Say("warnings about its source: %s", humanize.Comma(c.Count)))
	},
}

// finding links to a page below that of the condition's pipeline.
func finding(c overview.Condition, tone, badge, page, summary string) console.Finding {
	return console.Finding{Tone: tone, Badge: badge, Title: "pipeline/" + c.Subject, Link: pageOf(c.Subject) + page, Summary: summary, Detail: c.Detail}
}
