package tables_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

func TestCountsBalanceForPageFileAndRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|old", "b|kept||2025-04-01")})
	s.sync()
	s.write(sample.Repository{day2: jobZip(t,
		"c|higher||2025-03-09", "d|earlier", "a|new",
		"c|lower", "b|outranked", "e|bad|lots",
		"d|later")})
	run := s.sync(pageSize(3))

	want := archive.Counts{Read: 7, Inserted: 2, Updated: 1, Unchanged: 1, Duplicate: 2, Rejected: 1}
	assert.Equal(t, want, countsOf(run))
	assert.Equal(t, want, s.file(day2).Counts)
	assert.Equal(t, []string{
		day2 + ", page 1 of 3|3|1|1|0|1|0|2", day2 + ", page 2 of 3|3|0|0|1|1|1|1", day2 + ", page 3 of 3|1|1|0|0|0|0|1",
	}, s.lines(`
		select concat_ws('|', summary, counters->'read', counters->'inserted', counters->'updated', counters->'unchanged',
			counters->'duplicate', counters->'rejected', data_count)
		from sluice.task join sluice.task_data_merge detail on detail.id = task.data_id where run_id = ?`, run.ID))
	assert.Equal(t, []string{"a|new", "b|kept", "c|higher", "d|later"}, s.jobs())
	assert.Empty(t, s.lines(`select uri from sluice.archive_page`), "merged pages are dropped")
}

func TestRowsBearTheirURIAndTheFoldersDayInThePlansZone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{"2025/03-01/job_2.zip": jobZip(t, "a|undated", "b|dated||2025-07-01 12:00:00")})
	s.sync(func(a *plan.Args) { a.Timezone = "Europe/Berlin" })
	const uri = "data://alpha@example.com/alpha/data/2025/03-01/job_2.zip"
	assert.Equal(t, []string{
		"a|2025-02-28 23:00:00|" + uri + "|" + record.Hash("a_"+uri), "b|2025-07-01 10:00:00|" + uri + "|" + record.Hash("b_"+uri),
	}, s.lines(`select concat_ws('|', job_id, publish_datetime at time zone 'UTC', uri, id) from job_source`))
	assert.Equal(t, []string{"JOB_DATA_DOWNLOAD|alpha|data|2|job_2.zip"},
		s.lines(`select concat_ws('|', type, username, repo_name, seq, name) from sluice.task_data_download join sluice.file on file.id = data_id`))
}

func TestSecondSyncCreatesNoDownload(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(generated(t, 1, 2))
	s.write(sample.Repository{"2025/03-01/jobs.zip": nil})
	first := s.sync()
	require.Equal(t, models.RunSucceeded, first.Status, s.problems(first))
	require.Len(t, s.downloads(first), 8)

	second := s.sync()
	assert.Equal(t, models.RunSucceeded, second.Status)
	assert.Empty(t, s.downloads(second))
	assert.EqualValues(t, 8, second.Counters["listed"])
	assert.EqualValues(t, 1, second.Counters["ignored"])

	const versions = `select id || xmin::text from job union all select id || xmin::text from job_source`
	before, forced := s.lines(versions), s.sync(force)
	assert.Len(t, s.downloads(forced), 8)
	assert.Equal(t, countsOf(first).Read-countsOf(first).Duplicate, countsOf(forced).Unchanged)
	assert.Equal(t, before, s.lines(versions), "a forced sync rewrites nothing")
}

func TestLateChangesArePickedUpAndEqualAFreshSync(t *testing.T) {
	t.Parallel()
	files, others := generated(t, 1, 3), generated(t, 2, 1)
	gap := files[day2]
	delete(files, day2)
	for name, late := range map[string]sample.Repository{
		"a late part":         {"2025/03-01/job_1.zip": others[day1]},
		"a gap filled":        {day2: gap},
		"changed files":       others,
		"a file left no rows": {day1: jobZip(t)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write(files)
			s.sync()
			before := s.records()
			s.write(late)
			run := s.sync(pageSize(40))
			require.Equal(t, models.RunSucceeded, run.Status, s.problems(run))
			assert.Len(t, s.downloads(run), len(late))
			after := s.records()
			require.NotEqual(t, before, after)

			s.forget()
			s.sync()
			assert.Equal(t, s.records(), after)
		})
	}
}

func TestVanishedFileKeepsItsRows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one"), day2: jobZip(t, "b|two")})
	s.sync()
	require.NoError(t, os.Remove(filepath.Join(s.dir, day1)))
	assert.Equal(t, []string{day2}, s.downloads(s.sync(force)))
	assert.Equal(t, []string{"a|one", "b|two"}, s.jobs())
}

func TestSyncTakesOnlyTheDaysAndTypesAskedFor(t *testing.T) {
	t.Parallel()
	const companies = "2025/03-02/company.zip"
	s, same := newSite(t), jobZip(t, "a|one")
	s.write(sample.Repository{day1: same, day2: same, day3: same, companies: zipOf(t, record.Company, sample.Row{"name": "A"})})
	for _, test := range []struct {
		narrow func(*plan.Args)
		want   []string
	}{
		{func(a *plan.Args) { a.From = "2025-03-03" }, []string{day3}},
		{func(a *plan.Args) { a.To = "2025-03-01" }, []string{day1}},
		{func(a *plan.Args) { a.From, a.To = "2025-03-02", "2025-03-02" }, []string{companies, day2}},
		{func(a *plan.Args) { a.Types = []string{"Company", "job_tag"} }, []string{companies}},
	} {
		assert.Equal(t, test.want, s.downloads(s.sync(test.narrow, force)))
	}
	assert.Len(t, s.lines(`select id from sluice.file`), 2, "the same bytes are stored once")
}

func TestSyncRefusesBadArgumentsBeforeItStoresAnything(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one")})
	for want, change := range map[string]func(*plan.Args){
		"the page size must be":     pageSize(0),
		"cannot be negative":        func(a *plan.Args) { a.MaxRejected = -1 },
		"is after the last":         func(a *plan.Args) { a.From, a.To = "2025-03-02", "2025-03-01" },
		"is not a record type":      func(a *plan.Args) { a.Types = []string{"job", "jobs"} },
		"read over HTTP":            func(a *plan.Args) { a.Source.Location = "git@example.com:alpha/data" },
		"a git remote, or a folder": func(a *plan.Args) { a.Source.Location = "" },
	} {
		_, err := s.plans.Sync(t.Context(), admin, s.args(change))
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Usage, fault.KindOf(err), want)
	}
	_, err := s.plans.Sync(t.Context(), access.Actor{Role: access.Operator}, s.args())
	assert.Equal(t, fault.Forbidden, fault.KindOf(err))
	assert.Empty(t, s.lines(`select id from sluice.file union select id from sluice.run`))
}

func TestWorkersNeedNotSeeASyncedFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one")})
	run, err := s.plans.Sync(t.Context(), admin, s.args())
	require.NoError(t, os.RemoveAll(s.dir))
	assert.Equal(t, models.RunSucceeded, s.await(run, err).Status)
	assert.Equal(t, []string{"a|one"}, s.jobs())
}
