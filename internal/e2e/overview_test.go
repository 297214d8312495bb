package e2e_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/scheduler/firing"
	"github.com/sluice/sluice/worker/engine"
)

// insertResources makes those that the keys name, each with its key for its id.
const insertResources = `
	insert into sluice.resource (id, key, kind, name, spec, version)
	select key, key, split_part(key, '/', 1), split_part(key, '/', 2), '{}', 1 from unnest(string_to_array(?, ' ')) key`

func TestARunIsATroubleUntilItsWorkHasBeenDone(t *testing.T) {
	t.Parallel()
	s, db := newOverview(t)
	testbed.Exec(t, db, insertResources, "script/monthly script/by-hand pipeline/caught-up pipeline/replayed")
	testbed.Exec(t, db, `
		insert into sluice.schedule (resource_id, rule) values ('script/monthly', '{}');
		insert into sluice.pipeline (id, resource_id, source, target, schema, slot, current_datetime) values
			('1', 'pipeline/caught-up', '', '', '', '', now()), ('2', 'pipeline/replayed', '', '', '', '', now() - interval '1 day');
		insert into sluice.run (id, resource, status, trigger, dry_run, tasks_failed, actor, create_datetime, end_datetime, fire_datetime)
		select id, resource, status, trigger, id = 'dry', (status = 'failed')::int, 'ada', at, at, now() - fired * interval '1 hour'
		from (values
			('scheduled, long ago', 'script/monthly', 'failed', 'schedule', 300, 300),
			('by hand, long ago', 'script/by-hand', 'failed', 'manual', 300, 300),
			('dry', 'audience/a', 'failed', 'manual', 1, 1),
			('run again', 'script/again', 'failed', 'manual', 2, 2), ('again', 'script/again', 'succeeded', 'manual', 1, 1),
			('another day backfilled', 'script/b', 'failed', 'schedule', 3, 3), ('backfill', 'script/b', 'succeeded', 'backfill', 1, 50),
			('retried in part', 'plan/p', 'failed', 'manual', 4, 4), ('part', 'plan/p', 'succeeded', 'retry', 1, 4),
			('other arguments', 'enqueue/mail', 'failed', 'manual', 5, 5), ('other', 'enqueue/mail', 'succeeded', 'manual', 4, 4),
			('retried', 'enqueue/mail', 'failed', 'manual', 3, 3), ('retry', 'enqueue/mail', 'succeeded', 'retry', 1, 3),
			('retry cancelled', 'script/c', 'failed', 'manual', 7, 7), ('retried twice', 'script/d', 'failed', 'manual', 7, 7),
			('caught up', 'pipeline/caught-up', 'failed', 'schedule', 2, 2),
			('only replayed', 'pipeline/replayed', 'failed', 'schedule', 6, 6), ('replay', 'pipeline/replayed', 'succeeded', 'manual', 1, 1)
		) runs (id, resource, status, trigger, age, fired), lateral (select now() - age * interval '1 hour' as at) created;
		insert into sluice.task (id, type, run_id, status, outcome, retried_as)
		select id, 't', id, 'FINISHED_BUT_ERROR', 'failed', case id
			when 'retried' then 'copy' when 'retry cancelled' then 'cancelled' when 'retried twice' then 'cancelled and retried' end
		from sluice.run where status = 'failed';
		insert into sluice.task (id, type, status, retried_as) values ('cancelled', 't', 'CANCEL', null), ('cancelled and retried', 't', 'CANCEL', 'copy');
		insert into sluice.task (id, type, run_id, status, outcome) values
			('copy', 't', 'retry', 'FINISHED', 'ok'), ('replay', 'PIPELINE_REPLAY', 'replay', 'FINISHED', 'ok')`)
	o, err := s.Overview(t.Context(), overviewer)
	require.NoError(t, err)
	var ids []string
	for _, run := range o.Troubles {
		ids = append(ids, run.ID)
	}
	assert.Equal(t, []string{"another day backfilled", "retried in part", "other arguments", "only replayed", "retry cancelled", "scheduled, long ago"}, ids)

	testbed.Exec(t, db, `
		insert into sluice.run (id, resource, status, trigger, actor, fire_datetime) select n, 'script/' || n, 'failed', 'manual', 'ada', now()
		from generate_series(1, 10) n`)
	o, err = s.Overview(t.Context(), overviewer)
	require.NoError(t, err)
	assert.Equal(t, 16, len(o.Troubles)+o.MoreTroubles)
}

func TestAConditionLastsAsLongAsItsCause(t *testing.T) {
	t.Parallel()
	s, db := newOverview(t)
	conditions := func() (found []string) {
		o, err := s.Overview(t.Context(), overviewer)
		require.NoError(t, err)
		assert.Equal(t, len(o.Conditions) > 0, o.NeedsALook())
		for _, c := range o.Conditions {
			found = append(found, fmt.Sprint(c.Kind, " ", c.Subject, " ", c.Count))
		}
		return found
	}
	testbed.Exec(t, db, insertResources, "audience/a script/s pipeline/p")
	testbed.Exec(t, db, `
		insert into sluice.pipeline (id, resource_id, source, target, schema, slot, retained_bytes, retained_notified, warnings)
		values ('1', 'pipeline/p', '', '', '', '', 4096, true, '{no binlogs}');
		insert into sluice.file (id, name, sha, size) values ('f', 'f', 'f', 0);
		insert into sluice.archive (uri, name, state, rejected, origin, type, file_id, fingerprint, timezone, encoding, page_size, max_rejected,
			publish_datetime, generation)
		select *, '', 'job', 'f', '', 'UTC', '', 1, 1, now(), 1 from (values
			('ada/1', 'jobs.csv', 'unreadable', 0), ('ada/3', 'many.csv', 'refused', 9),
			('ada/4', 'half.csv', 'merging', 0), ('ada/5', 'some.csv', 'merged', 2)) files;
		insert into sluice.audience (resource_id, name, dataset) values ('audience/a', 'a', 'jobs');
		insert into sluice.delivery (selection_id, record_id, audience_id, event, step, key, run_id) select 1, 1, id, 'e', 's', 'k', 'r' from sluice.audience;
		insert into sluice.schedule (resource_id, rule) values ('script/s', '{}');
		insert into sluice.firing (resource_id, fire_datetime, skipped) values ('script/s', now(), 'refused');
		insert into sluice.kg_graph (id, tenant, target) values ('default', 'default', '');
		insert into sluice.kg_task (id, tenant, graph, ext_entity_codes, ext_relation_codes, status, created_by) values
			('ours', 'default', 'default', '{}', '{}', 'failed', 'ada'), ('theirs', 'guest', 'default', '{}', '{}', 'failed', 'bo')`)
	assert.Equal(t, []string{
		"unreadable_files ada/1 1", "refused_files ada/3 1", "unfinished_files ada/4 1", "rejected_rows ada/5 2",
		"undelivered_steps a 1", "failed_extractions ours 1", "retained_wal p 4096", "source_warnings p 1", "skipped_firing script/s 1",
	}, conditions())

	testbed.Exec(t, db, `
		update sluice.archive set state = 'retracted' where uri in ('ada/1', 'ada/3');
		update sluice.archive set update_datetime = now() - interval '8 days' where uri = 'ada/5';
		insert into sluice.run (id, resource, lane, status, trigger, actor, fire_datetime)
		select ref, ref, ref, 'running', 'manual', 'ada', now() from unnest('{merge/half.csv,audience/a,script/s}'::text[]) ref;
		update sluice.pipeline set retired = true;
		update sluice.kg_task set status = 'running' where id = 'ours'`)
	assert.Empty(t, conditions())
}

func TestACorrectedUploadEndsTheConditionOfItsOwnSheet(t *testing.T) {
	t.Parallel()
	s, db := newOverview(t)
	testbed.Exec(t, db, `insert into sluice.file (id, name, sha, size) values ('f', 'f', 'f', 0)`)
	// upload adds a workbook with new bytes, and returns how many are refused afterwards.
	upload := func(contributor, sheet, state string) (refused int64) {
		uri := fmt.Sprintf("%s%x%s", record.URI(contributor, "system", "/"), sha256.Sum256([]byte(rand.Text())), sheet)
		testbed.Exec(t, db, `
			insert into sluice.archive (uri, state, name, origin, type, file_id, fingerprint, timezone, encoding, page_size, max_rejected, publish_datetime, generation)
			values (?, ?, 'book.xlsx', '', 'job', 'f', '', 'UTC', '', 1, 1, now(), 1)`, uri, state)
		o, err := s.Overview(t.Context(), overviewer)
		require.NoError(t, err)
		for _, c := range o.Conditions {
			refused += c.Count
		}
		return refused
	}
	assert.EqualValues(t, 1, upload("ada", "", "refused"))
	assert.EqualValues(t, 2, upload("ada", "/sheet/2/", "refused"))
	assert.EqualValues(t, 2, upload("bo", "", "merged"), "another contributor's file")
	assert.EqualValues(t, 2, upload("ada", "/sheet/3/", "merged"), "another sheet")
	assert.EqualValues(t, 1, upload("ada", "/sheet/2/", "merged"))
	assert.EqualValues(t, 0, upload("ada", "", "merged"))
}

var overviewer = access.Actor{Name: "ada", Role: access.Viewer}

// newOverview returns an overview that looks for the troubles of every feature.
func newOverview(t *testing.T) (*overview.Service, *bun.DB) {
	db, redis := testbed.DB(t), testbed.Redis(t)
	e := engine.New(engine.Config{DB: db, Redis: redis, Log: testbed.Logger(t)})
	s := &overview.Service{DB: db, Redis: redis, Runs: &runs.Service{DB: db, Engine: e}}
	p := program.New(settings.Settings{}, testbed.Logger(t))
	defer p.Close()
	core := p.Core
	for _, construct := range features {
		s.Troubles = append(s.Troubles, construct(core).Troubles)
	}
	s.Troubles = append(s.Troubles, firing.Troubles())
	return s, db
}
