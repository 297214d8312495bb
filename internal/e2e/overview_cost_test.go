package e2e_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/testbed"
)

// queryLog is a hook that records the queries that have run.
type queryLog []string

func (*queryLog) BeforeQuery(ctx context.Context, _ *bun.QueryEvent) context.Context { return ctx }

func (l *queryLog) AfterQuery(_ context.Context, event *bun.QueryEvent) { *l = append(*l, event.Query) }

// Every open overview reloads itself every few seconds, so its cost must not grow with the work that went well.
func TestTheOverviewReadsNeitherMergedFilesNorFinishedTasks(t *testing.T) {
	t.Parallel()
	const rows, maxBlocks = 8_000, 80 // The rows of either table fill over 150 blocks.
	s, db := newOverview(t)
	testbed.Exec(t, db, `
		insert into sluice.file (id, name, sha, size) values ('f', 'f', 'f', 0);
		insert into sluice.archive (uri, name, state, rejected, origin, type, file_id, fingerprint, timezone, encoding, page_size, max_rejected,
			publish_datetime, generation)
		select 'ada/' || n, n || '/job.zip', case n when 1 then 'unreadable' else 'merged' end, (n = 2)::int, 'example.com/ada/data',
			'job', 'f', '', 'UTC', '', 1, 1, now(), 1
		from generate_series(1, ?0) n;
		insert into sluice.run (id, resource, status, trigger, tasks_failed, actor, fire_datetime, create_datetime, end_datetime)
		select id, resource, status, 'manual', (status = 'failed')::int, 'ada', at, at, at
		from (values ('large', 'plan/p', 'failed', 2), ('later', 'plan/p', 'succeeded', 1)) runs (id, resource, status, age),
			lateral (select now() - age * interval '1 hour' as at) created;
		insert into sluice.task (id, type, run_id, status, outcome)
		select run.id || n, 't', run.id, 'FINISHED', 'ok' from sluice.run, generate_series(1, ?0) n;
		insert into sluice.task (id, type, run_id, status, outcome) values ('last', 't', 'large', 'FINISHED_BUT_ERROR', 'failed');
		analyze sluice.archive, sluice.run, sluice.task`, rows)
	var queries queryLog
	s.DB = db.WithQueryHook(&queries)
	s.Runs.DB = s.DB
	o, err := s.Overview(t.Context(), overviewer)
	require.NoError(t, err)
	require.Len(t, o.Conditions, 2)
	require.NotEmpty(t, queries)

	for _, query := range queries {
		var explained []byte
		require.NoError(t, db.DB.QueryRowContext(t.Context(), "explain (analyze, buffers, format json) "+query).Scan(&explained))
		var plans []struct {
			Plan struct {
				Hit  int `json:"Shared Hit Blocks"`
				Read int `json:"Shared Read Blocks"`
			}
		}
		require.NoError(t, json.Unmarshal(explained, &plans))
		assert.LessOrEqual(t, plans[0].Plan.Hit+plans[0].Plan.Read, maxBlocks, query)
	}
}
