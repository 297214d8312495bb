package tables_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestEachValueIsCreditedToTheSourceThatGaveIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: zipOf(t, record.Job, sample.Row{"job_id": "a", "name": "cook", "boss_name": "Ann Private", "address": "Her Street 1", "year": "3"})})
	s.sync()
	assert.Equal(t, archive.Counts{Read: 1, Updated: 1}, countsOf(s.await(s.importFile("pay.csv", []byte("job_id,salary_min,year\na,9,\n")))))
	require.NoError(t, s.edits().Change(t.Context(), admin, record.Job, "a", edit.Values{"address": "Quay 2", "boss_name": "Ann Private"}))
	assert.Equal(t, []string{"cook|Ann Private|Quay 2|9.00"}, s.lines(`select concat_ws('|', name, boss_name, address, salary_min, year) from job`))

	e, err := browse.Jobs(s.db).Explain(t.Context(), admin, "a")
	require.NoError(t, err)
	credited := map[string]string{}
	for _, d := range e.Columns {
		credited[d.Column] = record.Contributor(d.URI) + ": " + d.Rule
	}
	assert.Subset(t, credited, map[string]string{
		"address": "ada: " + merge.RuleCorrection, "salary_min": "bo: " + merge.RuleHasColumn, "year": "bo: " + merge.RuleHasColumn,
		"name": "alpha: " + merge.RuleHasColumn, "boss_name": "alpha: " + merge.RuleHasColumn,
	})

	s.retract(ofAlpha)
	assert.Equal(t, []string{"Quay 2|9.00"}, s.lines(`select concat_ws('|', name, boss_name, address, salary_min, year) from job`))
	assert.Empty(t, s.lines(`
		select text from (select s::text from job_source s union all select d::text from sluice.source_detail d) stored (text) where text ~ 'Private|Her Street|cook'`))
}

func TestTheLaterUploadWins(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, form := range []struct{ header, rest, query string }{
		{"job_id,name,publish_datetime\ndated,", ",2025-03-01", `select name from job where id = 'dated'`},
		{"job_id,name\nundated,", "", `select name from job where id = 'undated'`},
		{"job_id,tags,publish_datetime\na,", ",2025-03-01", `select name from tag join job_tag on tag.id = tag_id`},
	} {
		// Whichever way the hashes fall, one of the two orders goes against them.
		for _, value := range []string{"wrong", "right", "wrong"} {
			s.await(s.importFile("jobs.csv", []byte(form.header+value+form.rest+"\n")))
			assert.Equal(t, []string{value}, s.lines(form.query))
		}
		again := s.await(s.importFile("jobs.csv", []byte(form.header+"wrong"+form.rest+"\n")))
		assert.Equal(t, archive.Counts{Read: 1, Unchanged: 1}, countsOf(again), "the same upload twice")
		s.await(s.archives.Merge(t.Context(), admin, record.Hash(form.header+"right"+form.rest+"\n"), nil))
		assert.Equal(t, []string{"wrong"}, s.lines(form.query), "reading a stored file again is no upload")
	}
}

func TestARetractionDropsTheBytesThatNothingElseNeeds(t *testing.T) {
	t.Parallel()
	s, shared := newSite(t), jobZip(t, "b|shared")
	const kept = `select id from sluice.file where content is not null`
	s.write(sample.Repository{day1: shared})
	s.sync(as(beta))
	s.write(sample.Repository{day2: jobZip(t, "a|first version")})
	s.sync()
	s.write(sample.Repository{day2: jobZip(t, "a|second version")})
	s.sync()
	s.write(sample.Repository{day3: jobZip(t, "c|on its way")})
	pending, err := s.plans.Sync(t.Context(), admin, s.args())
	require.Len(t, s.lines(kept), 4)

	s.retract(ofAlpha)
	assert.Empty(t, s.problems(s.await(pending, err)))
	assert.Equal(t, []string{record.Hash(string(shared))}, s.lines(kept))
	assert.Regexp(t, "by a retraction", s.problems(s.await(s.archives.Merge(t.Context(), admin, alpha.URI(day2), nil))))
}

func TestARetractionDropsNewVersionsThatAreOnTheirWay(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*site) (*models.Run, error){
		"stored by a sync that will skip it": func(s *site) (*models.Run, error) { return s.plans.Sync(s.t.Context(), admin, s.args()) },
		"stored by a sync that was cancelled": func(s *site) (*models.Run, error) {
			s.write(sample.Repository{day2: jobZip(s.t, "b|never read")})
			run, err := s.plans.Sync(s.t.Context(), admin, s.args())
			require.NoError(s.t, err)
			_, err = (&runs.Service{DB: s.db, Engine: s.engine}).CancelRun(s.t.Context(), admin, run.ID)
			return run, err
		},
		"fetched by its download": func(s *site) (*models.Run, error) {
			require.NoError(s.t, s.apply(`{source: ., as: `+string(alpha)+`}`))
			return s.store.Run(s.t.Context(), admin, "plan/alpha", resource.RunOptions{Force: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write(sample.Repository{day1: jobZip(t, "a|first version")})
			s.sync()
			s.write(sample.Repository{day1: jobZip(t, "a|second version")})
			pending, err := start(s)
			s.retract(ofAlpha)
			s.await(pending, err)
			assert.Empty(t, s.jobs())
			assert.Empty(t, s.lines(`select name from sluice.file where content is not null`))
		})
	}
}

func TestAFileThatIsUploadedAgainWinsOverAnUploadOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	s, right := newSite(t), []byte("job_id,name\na,right\n")
	s.await(s.importFile("jobs.csv", right))
	s.await(s.importFile("jobs.csv", []byte("job_id,name\na,wrong\n")))
	testbed.Exec(t, s.db, `delete from sluice.source_detail`) // that release recorded none
	s.await(s.importFile("jobs.csv", right))
	assert.Equal(t, []string{"a|right"}, s.jobs())
}

func TestOnlyAnAdminBringsAFileBack(t *testing.T) {
	t.Parallel()
	s, operator, content := newSite(t), access.Actor{Name: "olga", Role: access.Operator}, []byte("job_id,name\nb,imported\n")
	s.write(sample.Repository{day1: jobZip(t, "a|synced")})
	require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`}`))
	s.runPlan(resource.RunOptions{})
	s.await(s.importFile("jobs.csv", content))
	s.retract(ofAlpha)
	s.retract("data://bo@")

	_, merged := s.archives.Merge(t.Context(), operator, alpha.URI(day1), nil)
	_, imported := s.archives.Import(t.Context(), operator,
		archive.Import{Name: "jobs.csv", Content: bytes.NewReader(content), Contributor: "bo", Options: archive.DefaultOptions()})
	for _, err := range []error{merged, imported} {
		assert.Equal(t, fault.Forbidden, fault.KindOf(err))
		require.ErrorContains(t, err, "only an admin")
	}
	assert.EqualValues(t, 1, s.await(s.store.Run(t.Context(), operator, "plan/alpha", resource.RunOptions{Force: true})).Counters["retracted"])
	assert.Empty(t, s.jobs())
	assert.Empty(t, s.lines(`select id from sluice.file where content is not null`))

	s.runPlan(resource.RunOptions{Force: true})
	s.await(s.importFile("jobs.csv", content))
	assert.Equal(t, []string{"a|synced", "b|imported"}, s.jobs())
}

func TestACorrectedRowSaysNoMoreThanItsFileDid(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|cook", "b|bad|面议")})
	s.sync()
	run := s.await(s.importFile("pay.csv", []byte("job_id,salary_min\na,lots\n")))

	var content bytes.Buffer
	_, err := exporter.Rejected(t.Context(), s.exports(), admin, into(&content, sheet.CSV), archive.RejectedFilter{})
	require.ErrorContains(t, err, "would blank it")
	_, err = exporter.Rejected(t.Context(), s.exports(), admin, into(&content, sheet.CSV), archive.RejectedFilter{RunID: run.ID})
	require.NoError(t, err)
	s.await(s.importFile("mended.csv", bytes.Replace(content.Bytes(), []byte("lots"), []byte("9"), 1)))
	assert.Equal(t, []string{"cook 9.00"}, s.lines(`select concat_ws(' ', name, salary_min) from job`))
}
