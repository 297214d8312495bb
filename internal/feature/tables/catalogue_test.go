package tables_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source/gittest"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

const (
	jobsOnly = `{"type": "JOB_DATA_DOWNLOAD", "fileName": "job"}`
	children = `select concat_ws(' ', name, enable, repo_name, spec ->> 'source', cron)
		from sluice.resource join sluice.task_plan using (id) join sluice.task_data_plan using (id)`
)

func listing(user, types string) string {
	return fmt.Sprintf(`{"name": "Of %s", "repoType": "GITHUB", "username": %[1]q, "reponame": "data", "config": {"taskTypeList": [%s]}}`, user, types)
}

func catalogue(entries ...string) []byte {
	return []byte(`{"data": {"source": [` + strings.Join(entries, ",") + `]}}`)
}

func TestACatalogueKeepsAPlanForEachRepositoryOnItsHost(t *testing.T) {
	t.Parallel()
	s, remote := newSite(t), gittest.New(t)
	host := strings.Join(strings.Split(remote.URL, "/")[:3], "/")
	s.archives.Sources.Secrets = secret.Store{"SLUICE_SECRET_GIT": gittest.Token}
	of := func(user string) string { return host + "/" + user + "/data" }
	require.NoError(t, s.apply(`{source: "`+remote.URL+`", token: "${secret:GIT}", catalog: lists/metadata.json, schedule: {cron: "0 3 * * *"}}`))
	assert.Equal(t, []string{"1"}, s.lines(`select type::text from sluice.task_plan join sluice.task_data_source_plan using (id)`))
	run := func(content []byte) *models.Run {
		remote.Commit(sample.Repository{"lists/metadata.json": content})
		return s.runPlan(resource.RunOptions{})
	}

	both := catalogue(listing("bo", jobsOnly+`, {"type": "COMMENT_DATA_DOWNLOAD"}`), listing("cy", jobsOnly))
	assert.Equal(t, []string{"lists/metadata.json: bo/data: these types are not known, and were left out: COMMENT_DATA_DOWNLOAD"}, s.problems(run(both)))
	enabled := []string{"alpha.bo.data t data " + of("bo") + " 0 3 * * *", "alpha.cy.data t data " + of("cy") + " 0 3 * * *"}
	assert.Equal(t, enabled, s.lines(children))
	again := s.runPlan(resource.RunOptions{})
	assert.Equal(t, models.Counters{"repositories": 2, "plans_unchanged": 2, "unknown_types": 1}, again.Counters)
	assert.Equal(t, models.RunSucceeded, again.Status)

	assert.Regexp(t, "has no list data.source, so no plan was changed", s.problems(run([]byte(`{"data": {}}`))))
	assert.Regexp(t, `\.\./data was left out: its username`, s.problems(run(catalogue(listing("cy", jobsOnly), listing("..", jobsOnly)))))
	assert.Equal(t, []string{"alpha.bo.data f data " + of("bo"), enabled[1]}, s.lines(children))
	assert.Len(t, s.lines(`select resource_id from sluice.schedule`), 2)
	_, err := s.store.Run(t.Context(), admin, "plan/alpha.bo.data", resource.RunOptions{})
	require.ErrorContains(t, err, "is disabled")

	assert.Regexp(t, `^[^\n]*plan/alpha.bo.data was left as it was: [a-z.]*files.job.name: it must be[^\n]*; di/data has no plan`,
		s.problems(run(catalogue(listing("bo", `{"type": "JOB_DATA_DOWNLOAD", "fileName": "a/b"}`), listing("di", "")))))

	run(both)
	assert.Equal(t, enabled, s.lines(children))
}

func TestAChildSyncsWhatItsEntrySays(t *testing.T) {
	t.Parallel()
	s, today := newSite(t), time.Now().Format("bo/data/2006/01-02/")
	entry := listing("bo", `{"type": "JOB_DATA_DOWNLOAD", "fileName": "posts", "retentionDay": 30}, {"type": "COMPANY_DATA_DOWNLOAD", "retentionDay": -1}`)
	s.write(sample.Repository{
		"al/list/metadata.json":          append([]byte("\ufeff"), catalogue(entry, listing("cy", jobsOnly))...),
		today + "posts_1.zip":            jobZip(t, "a|recent"),
		today + "job_tag.zip":            []byte("not listed"),
		"bo/data/2020/01-01/posts.zip":   jobZip(t, "b|old"),
		"bo/data/2020/01-01/company.zip": zipOf(t, record.Company, sample.Row{"name": "Quay"}),
	})
	_, err := s.store.Apply(t.Context(), admin, resource.File{Dir: s.dir, Content: []byte("{kind: Plan, name: alpha.cy.data, spec: {source: mine}}")})
	require.NoError(t, err)
	require.NoError(t, s.apply(`{source: al/list, catalog: ./metadata.json}`))
	assert.EqualValues(t, 1, s.runPlan(resource.RunOptions{DryRun: true}).Counters["plans_to_keep"])
	assert.Len(t, s.lines(children), 1)
	assert.Regexp(t, "there is a plan/alpha.cy.data that is not this catalogue's", s.problems(s.runPlan(resource.RunOptions{})))

	assert.Empty(t, s.problems(s.await(s.store.Run(t.Context(), admin, "plan/alpha.bo.data", resource.RunOptions{}))))
	assert.Equal(t, []string{"a|recent"}, s.jobs())
	assert.Equal(t, []string{"data://bo@localhost/bo/data/2020/01-01/company.zip"}, s.lines(`select uri from company`))

	for spec, want := range map[string]string{
		`catalog: ../other.json`:            "a path inside the source",
		`catalog: m.json, types: [job]`:     "leave types and files out",
		`files: {company: {name: job}}`:     "be no other type's",
		`files: {job: {name: ../../other}}`: "must be of letters",
	} {
		require.ErrorContains(t, s.apply(`{source: x, `+spec+`}`), want)
	}
}

func TestACatalogueHandsDownAStoredCronThatApplyRefuses(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{"al/list/metadata.json": catalogue(listing("bo", jobsOnly))})
	require.NoError(t, s.apply(`{source: al/list, catalog: metadata.json, schedule: {cron: "0 3 * * *"}}`))
	testbed.Exec(t, s.db, `update sluice.resource set spec = jsonb_set(spec, '{schedule,cron}', '"0 0 3 ? * 5"')`)
	assert.Empty(t, s.problems(s.runPlan(resource.RunOptions{})))
	assert.Equal(t, []string{"0 0 3 ? * 5"}, s.lines(`select spec #>> '{schedule,cron}' from sluice.resource where name = 'alpha.bo.data'`))
}
