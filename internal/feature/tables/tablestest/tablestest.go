// Package tablestest gives tests files to import, upload and sync.
package tablestest

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

// Repository writes made-up days from 2025-03-01, and returns their folder. Each has four archives.
func Repository(t testing.TB, days int) string {
	t.Helper()
	archives, err := sample.Generate(sample.Shape{Seed: 1, First: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), Days: days, Jobs: 100})
	require.NoError(t, err)
	dir := filepath.Join(t.TempDir(), "data")
	require.NoError(t, archives.Write(dir))
	return dir
}

// SmallRepository writes one archive of each type and an empty catalogue, and returns their folder.
func SmallRepository(t testing.TB) string {
	dir := t.TempDir()
	files := sample.Repository{"metadata.json": []byte(`{"data": {"source": []}}`)}
	for kind, row := range map[*record.Type]sample.Row{
		record.Job: {"job_id": "j", "name": "Cook"}, record.Company: {"name": "Acme"},
		record.JobTag: {"job_id": "j", "tags": "a"}, record.CompanyTag: {"company_name": "Acme", "tags": "a"},
	} {
		content, err := sample.Archive(kind, row)
		require.NoError(t, err)
		files["2025/03-01/"+kind.Name+".zip"] = content
	}
	require.NoError(t, files.Write(dir))
	return dir
}

// Workbook returns the content of a workbook that has these rows.
func Workbook(t testing.TB, of *record.Type, rows ...sample.Row) string {
	content, err := sample.Workbook(of, rows...)
	require.NoError(t, err)
	return string(content)
}

// Upload uploads rows through the API, and returns the report of the run, which must succeed.
func Upload(c webtest.Caller, of *record.Type, rows ...sample.Row) webtest.Answer {
	c.T.Helper()
	report := c.Finish(c.Want(http.StatusAccepted, "POST /api/files?name="+of.Name+".xlsx", Workbook(c.T, of, rows...)))
	require.Equal(c.T, "succeeded", report.Text("status"), report.Body)
	return report
}

// UploadJobs uploads three jobs.
func UploadJobs(c webtest.Caller) webtest.Answer {
	return Upload(c, record.Job,
		sample.Row{"job_id": "a/1?", "name": "Go 工程师", "location_name": "上海"},
		sample.Row{"job_id": "b_2", "name": "go developer", "location_name": "北京"},
		sample.Row{"job_id": "c", "name": "厨师 100%", "location_name": "上海"})
}

// JobsFile writes a workbook of 21 jobs, one of which has markup for a name, and returns its path.
func JobsFile(s *webtest.Site) string {
	rows := []sample.Row{{"job_id": "odd/one?", "name": webtest.Markup, "publish_datetime": time.Now().AddDate(0, 0, 3).Format(time.DateOnly)}}
	for i := range 20 {
		rows = append(rows, sample.Row{
			"job_id": fmt.Sprint("job-", i), "name": []string{"厨师", "Go"}[i%2], "salary_min": fmt.Sprint(1000 * i),
			"location_name": []string{"北京", "北京", "上海", "上海", "成都"}[i%5],
		})
	}
	content, err := sample.Workbook(record.Job, rows...)
	require.NoError(s.T, err)
	return s.File("jobs.xlsx", string(content))
}
