package tables_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/fault"
)

func (s *site) edits() *edit.Service { return &edit.Service{DB: s.db, Engine: s.engine} }

func TestAnEditIsASourceRowLikeAnyOther(t *testing.T) {
	t.Parallel()
	s, ctx, quay := newSite(t), t.Context(), record.CompanyID("码头(上海)")
	s.write(sample.Repository{
		day1:                         jobZip(t, "a|cook|9000.5"),
		"2025/03-01/job_tag.zip":     zipOf(t, record.JobTag, sample.Row{"job_id": "a", "tags": "theirs"}),
		"2025/03-01/company.zip":     zipOf(t, record.Company, sample.Row{"name": "码头（上海）", "status": "open", "source_refresh_datetime": "2025-03-01"}),
		"2025/03-01/company_tag.zip": zipOf(t, record.CompanyTag),
	})
	s.sync()
	before := s.records()

	require.NoError(t, s.edits().Change(ctx, admin, record.Job, "a", edit.Values{"name": " chef ", "year": "1,000"}))
	require.NoError(t, s.edits().Change(ctx, admin, record.Company, quay, edit.Values{"status": ""}))
	id, err := s.edits().Add(ctx, admin, record.Job, edit.Values{"id": "b", "name": "new"})
	require.NoError(t, err)
	assert.Equal(t, "b", id)
	assert.Equal(t, []string{"a chef 9000.50 1000", "b new"}, s.lines(`select concat_ws(' ', id, name, salary_min, year) from job`))
	assert.Equal(t, []string{"码头（上海） t"}, s.lines(`select concat_ws(' ', name, status, source_refresh_datetime < publish_datetime) from company`))
	assert.Regexp(t, `^data://ada@system-ui/1/[0-9a-f]{64}/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00$`, s.lines(`select uri from company`)[0])

	for _, tags := range [][]string{{"first"}, {"mine", " ", "mine"}} {
		require.NoError(t, s.edits().Tag(ctx, admin, record.Job, "a", tags))
		require.NoError(t, s.edits().Tag(ctx, admin, record.Company, quay, tags))
	}
	assert.Equal(t, []string{"mine", "mine", "theirs"},
		s.lines(`select name from tag join (select tag_id from job_tag union all select tag_id from company_tag) held on tag_id = id`))
	assert.Contains(t, s.lines(`select action || ' ' || target from sluice.audit_log`), "job_tag.edit a")

	s.retract("data://ada@system-ui/")
	assert.Equal(t, before, s.records())
}

func TestEditsOfOneRowAtOnceKeepEachOther(t *testing.T) {
	t.Parallel()
	s, columns := newSite(t), []string{"name", "platform", "url", "address", "degree_name", "boss_name"}
	_, err := s.edits().Add(t.Context(), admin, record.Job, edit.Values{"job_id": "a"})
	require.NoError(t, err)
	var all errgroup.Group
	for _, column := range columns {
		all.Go(func() error { return s.edits().Change(t.Context(), admin, record.Job, "a", edit.Values{column: "x"}) })
	}
	require.NoError(t, all.Wait())
	assert.Equal(t, []string{"xxxxxx"}, s.lines(`select concat(name, platform, url, address, degree_name, boss_name) from job`))
}

func TestABadEditIsRefusedAndAGoodOneShows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: zipOf(t, record.Job,
		sample.Row{"job_id": "a", "company_name": "Quay Ltd", "is_full_company_name": "1", "first_scan_datetime": "2024-01-01"},
		sample.Row{"job_id": "future", "publish_datetime": time.Now().AddDate(0, 0, 3).Format(time.DateOnly)})})
	s.sync()
	before := s.records()
	change := func(id string, values edit.Values) error {
		return s.edits().Change(t.Context(), admin, record.Job, id, values)
	}
	_, twice := s.edits().Add(t.Context(), admin, record.Job, edit.Values{"job_id": "a"})
	_, keyless := s.edits().Add(t.Context(), admin, record.Company, edit.Values{"status": "open"})
	for want, err := range map[string]error{
		"there is a job with the id a already":    twice,
		"name: no key":                            keyless,
		"there is no job with the id z":           change("z", edit.Values{"name": "x"}),
		"give a column":                           change("a", nil),
		`"uri" is not a column that an edit sets`: change("a", edit.Values{"uri": "x"}),
		"id and job_id are one column":            change("a", edit.Values{"id": "b", "job_id": "a"}),
		"there is no company with the id z":       s.edits().Tag(t.Context(), admin, record.Company, "z", nil),
		"job_id makes the id":                     change("a", edit.Values{"job_id": "b"}),
		"first_publish_datetime: ambiguous":       change("a", edit.Values{"first_publish_datetime": "03/04/2025"}),
		"has a comma":                             s.edits().Tag(t.Context(), admin, record.Job, "a", []string{"x,y"}),
		"needs the operator role":                 s.edits().Tag(t.Context(), access.Actor{Role: access.Viewer}, record.Job, "a", nil),
	} {
		require.ErrorContains(t, err, want)
		assert.NotEqual(t, fault.Internal, fault.KindOf(err), want)
	}
	assert.Equal(t, before, s.records())
	require.NoError(t, change("a", edit.Values{"company_name": "Quay Ltd"}))
	assert.Equal(t, before, s.records(), "a value that is typed again is no edit")
	require.NoError(t, change("a", edit.Values{"company_name": "", "first_scan_datetime": "2025-06-01"}))
	require.NoError(t, change("future", edit.Values{"company_name": "Weir"}))
	assert.Equal(t, []string{"2025", "Weir"}, s.lines(`select concat(company_name, extract(year from first_scan_datetime)) from job`),
		"a correction stands over the columns' own rules, and over the row that it corrects")
}

func TestExplainNamesTheWinnerTheLosersAndTheRule(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tags := func(list string) []byte { return zipOf(t, record.JobTag, sample.Row{"job_id": "a", "tags": list}) }
	s.write(sample.Repository{
		day1: zipOf(t, record.Job, sample.Row{"job_id": "a", "name": "old", "company_name": "Quay Ltd", "is_full_company_name": "1", "first_scan_datetime": "1970-01-01"}),
		day2: zipOf(t, record.Job, sample.Row{"job_id": "a", "name": "tied", "first_scan_datetime": "2024-01-01", "publish_datetime": "2025-03-03"}),
		day3: zipOf(t, record.Job, sample.Row{"job_id": "a", "name": "new", "company_name": "Quay", "first_scan_datetime": "2025-01-01"}),

		"2025/03-01/job_tag.zip": tags("x,y"), "2025/03-02/job_tag.zip": tags(""),
		"2025/03-01/company.zip": zipOf(t, record.Company, sample.Row{"name": "Q(1)", "source_refresh_datetime": "2020-01-01"}),
		"2025/03-02/company.zip": zipOf(t, record.Company, sample.Row{"name": "Q(1)"}),
	})
	s.sync()
	e, err := browse.Jobs(s.db).Explain(t.Context(), admin, "a")
	require.NoError(t, err)
	var said []string
	for _, source := range e.Sources {
		said = append(said, fmt.Sprintf("#%d %s %s", source.Rank, source.URI, source.LostBy))
	}
	for _, d := range e.Columns {
		said = append(said, fmt.Sprintf("%s=%s #%d by %s", d.Column, d.Text(), d.Rank, d.Rule))
		assert.Len(t, d.Lost, 2)
		for _, lost := range d.Disputed() {
			said = append(said, fmt.Sprintf("%s=%s #%d lost", d.Column, lost.Text(), lost.Rank))
		}
	}
	for _, list := range e.Tags {
		said = append(said, fmt.Sprint(list.Contributor, list.Tags, list.Counts))
	}
	assert.Subset(t, said, []string{
		"#1 " + alpha.URI(day3) + " ", "#2 " + alpha.URI(day2) + " " + merge.RuleURI, "#3 " + alpha.URI(day1) + " " + merge.RulePublished,
		"name=new #1 by " + merge.RuleURI, "name=tied #2 lost", "name=old #3 lost",
		"company_name=Quay Ltd #3 by " + merge.RuleFullName, "company_name=Quay #1 lost",
		"first_scan_datetime=2023-12-31T16:00:00+00:00 #2 by " + merge.RuleFirstScan,
		"alpha[] true", "alpha[x y] false",
	})

	e, err = browse.Companies(s.db).Explain(t.Context(), admin, "Q（1）")
	require.NoError(t, err)
	assert.Equal(t, []string{alpha.URI("2025/03-01/company.zip"), merge.RuleRefreshed}, []string{e.Columns[0].URI, e.Columns[0].Rule})
	_, err = browse.Jobs(s.db).Explain(t.Context(), admin, "b")
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
}

func TestWhatHasOnlyTagsCanBeTagged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.await(s.importFile("jobs.csv", []byte("id,tags\na,theirs\n")))
	s.await(s.importFile("companies.csv", []byte("公司,标签\nQuay,theirs\n")))
	for kind, id := range map[*record.Type]string{record.Job: "a", record.Company: record.CompanyID("Quay")} {
		require.NoError(t, s.edits().Tag(t.Context(), admin, kind, id, []string{"mine"}))
		tagged, err := s.edits().Tags(t.Context(), admin, kind, id)
		require.NoError(t, err)
		assert.Equal(t, &edit.Tagged{ID: id, Tags: []string{"mine", "theirs"}}, tagged)
	}
}
