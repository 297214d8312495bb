package tables_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestApplyGetRunDelete(t *testing.T) {
	t.Parallel()
	site, dir := testbed.NewSite(t), filepath.Dir(tablestest.Repository(t, 3))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "limit.YML"), []byte("{kind: Limit, name: slow, spec: {calls: 5, per: 1m}}"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "plan.yaml"), []byte(`
kind: Plan
name: Alpha
description: "yes"
spec: {source: data, as: github.com/alpha/data, limit: slow, schedule: {cron: "* 0 1 1 *"}}`), 0o600))

	applied := site.Run(0, "apply", "-f", dir)
	assert.Regexp(t, `plan/Alpha created\n +next +\d+-01-01T00:\d\d:00\+08:00`, applied.Stdout)
	assert.Contains(t, applied.Stderr, "no scheduler is alive")

	for _, printed := range [][]string{{"get", "PLAN/alpha"}, {"get", "plan", "alpha", "--json"}, {"get", "plans", "--json"}} {
		again := site.Apply(0, site.Run(0, printed...).Stdout)
		assert.Contains(t, again.Stdout, "plan/Alpha unchanged", printed)
	}

	ran := testbed.JSON[runJSON](t, site.Run(0, "run", "plan/alpha", "--from", "2025-03-03", "--json"))
	assert.Equal(t, 114, ran.Read)
	assert.Equal(t, "plan/Alpha", ran.Resource)

	assert.Contains(t, site.Run(1, "delete", "limit/slow").Stderr, "is used by plan/alpha")
	site.Run(0, "delete", "limit/slow", "plan/alpha")
	assert.JSONEq(t, "[]", site.Run(0, "get", "--json").Stdout)
}

func TestUpPicksUpANewArchiveByItsSchedule(t *testing.T) {
	t.Parallel()
	site, dir := testbed.NewSite(t), tablestest.Repository(t, 1)
	up := site.Start("up", "--listen", "127.0.0.1:0")
	url := up.Logged("listening url=")
	site.Apply(0, `{kind: Plan, name: a, spec: {source: "`+dir+`", schedule: {cron: "* * * * * *"}}}`)
	testbed.UntilSQL(t, site.DB, `select count(*) = 4 from sluice.archive where state = 'merged'`)

	late, err := sample.Archive(record.Job, sample.Row{"job_id": "late", "name": "厨师"})
	require.NoError(t, err)
	require.NoError(t, os.Rename(site.File("job_1.zip", string(late)), filepath.Join(dir, "2025/03-01/job_1.zip")))
	testbed.UntilSQL(t, site.DB, `select exists (select from job where id = 'late')`)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil)
	require.NoError(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(metrics), `sluice_tasks_total{outcome="ok",type="COMPANY_DATA_DOWNLOAD"} 1`)

	up.Signal(syscall.SIGTERM)
	assert.Zero(t, up.Wait().Status)
	assert.Equal(t, "schedule", testbed.JSON[[]runJSON](t, site.Run(0, "runs", "list", "plan/a", "--json"))[0].Trigger)
}

func TestAPlanAndAnImportSayHowFilesAreRead(t *testing.T) {
	t.Parallel()
	s, dir := testbed.NewSite(t), t.TempDir()
	content, err := sample.Archive(record.Job, sample.Row{"job_id": "a", "salary_min": "15.000", "publish_datetime": "03/04/2025"})
	require.NoError(t, err)
	require.NoError(t, sample.Repository{"2025/05-01/job.zip": content}.Write(dir))
	plan := func(read string) string {
		return fmt.Sprintf(`{kind: Plan, name: p, spec: {source: %q, read: %s}}`, dir, read)
	}
	assert.Contains(t, s.Apply(1, plan(`{dates: ymd}`)).Stderr, `"ymd" is not one of dmy, mdy`)
	s.Apply(0, plan(`{dates: dmy, decimal: ",", sheet: Sheet1}`))
	s.Run(0, "run", "plan/p")
	assert.Regexp(t, `(?s)salary_min +15000.*publish_datetime +2025-04-03`, s.Run(0, "explain", "job", "a").Stdout)

	file := s.File("jobs.csv", "ID;Salary Min;Year;Notes\nb;15.000;many;x\n")
	assert.Contains(t, s.Run(3, "import", file).Stdout, `the column "Notes"`)
	assert.Regexp(t, `2 +Salary Min +15.000 +ambiguous.*\n.* 2 +Year +many +not a number`, s.Run(0, "rejected", "list").Stdout)
	s.Run(3, "import", file, "--decimal", ",")
	assert.NotContains(t, s.Run(0, "rejected", "list").Stdout, "ambiguous")
}
