package pipelines

import (
	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

var gauges = []metrics.Gauge{
	{
		Name: "sluice_pipeline_rows_total", Help: "Rows that a pipeline has read, and what became of them.", Label: "pipeline\nresult\ntable",
		Query: `select concat_ws(E'\n', pipeline, result, target), sum(rows) from ` + pipeline.Reports + ` reports,
			unnest('{read, inserted, updated, deleted, rejected}'::text[], array[read, inserted, updated, deleted, rejected]) counters (result, rows) group by 1`,
	},
	byTable("sluice_pipeline_bytes_total", "Bytes of the values that it has read.", `sum(bytes)`),
	byTable("sluice_pipeline_lag_seconds", "How far a table is behind its source.", `max(lag)`),
	byTable("sluice_pipeline_waiting_rows", "Rejected rows that wait for a replay.", `sum(waiting)`),
	{
		Name: "sluice_pipeline_stopped_tables", Help: "Tables that wait for a resync.", Label: "pipeline",
		Query: `select pipeline, count(*) filter (where state = 'stopped') from ` + pipeline.Reports + ` reports group by 1`,
	},
	{
		Name: "sluice_pipeline_retained_wal_bytes", Help: "WAL that a pipeline's slots hold back on its source.", Label: "pipeline",
		Query: `select name, sum(retained_bytes) from sluice.pipeline join sluice.resource on resource.id = resource_id group by 1`,
	},
	// A continuous run does not end, so each of its reports counts as a success, once it has outlasted a failing start.
	metrics.LastSuccess(`
		select key, date_part('epoch', report_datetime) from sluice.pipeline join sluice.resource on resource.id = resource_id
		where not retired and not exists (select from sluice.pipeline_table where pipeline_id = pipeline.id and state = 'stopped') and exists (
			select from sluice.run where lane = key and status = 'running' and spec @> '{"schedule": {"continuous": true}}'
				and run.create_datetime < report_datetime - interval '1 minute')`),
}

func byTable(name, help, value string) metrics.Gauge {
	return metrics.Gauge{
		Name: name, Help: help, Label: "pipeline\ntable",
		Query: `select concat_ws(E'\n', pipeline, target), ` + value + ` from ` + pipeline.Reports + ` reports group by 1 having ` + value + ` is not null`,
	}
}
