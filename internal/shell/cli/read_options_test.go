package cli_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
)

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

	file := write(t, "jobs.csv", []byte("ID;Salary Min;Year;Notes\nb;15.000;many;x\n"))
	assert.Contains(t, s.Run(3, "import", file).Stdout, `the column "Notes"`)
	assert.Regexp(t, `2 +Salary Min +15.000 +ambiguous.*\n.* 2 +Year +many +not a number`, s.Run(0, "rejected", "list").Stdout)
	s.Run(3, "import", file, "--decimal", ",")
	assert.NotContains(t, s.Run(0, "rejected", "list").Stdout, "ambiguous")
}
