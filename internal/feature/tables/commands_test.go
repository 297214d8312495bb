package tables_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestSyncBalancesItsBooksAndFindsNothingTwice(t *testing.T) {
	t.Parallel()
	site, dir := testbed.NewSite(t), tablestest.Repository(t, 3)

	first := testbed.JSON[runJSON](t, site.Run(0, "sync", dir, "--as", "github.com/alpha/data", "--json"))
	assert.Equal(t, "succeeded", first.Status)
	assert.Equal(t, 3*(100+10+2+2), first.Read)
	assert.Equal(t, first.Read, first.Inserted+first.Updated+first.Unchanged+first.Duplicate+first.Rejected)

	second := site.Run(0, "sync", dir, "--as", "github.com/alpha/data")
	assert.Contains(t, second.Stdout, "12 merged before")
	assert.Contains(t, second.Stdout, "0 read = 0 inserted + 0 updated + 0 unchanged + 0 duplicate + 0 rejected")
	assert.Len(t, testbed.JSON[[]struct{}](t, site.Run(0, "task", "list", "--type", "job_data_download", "--json")), 3)

	forced := testbed.JSON[runJSON](t, site.Run(0, "sync", dir, "--as", "github.com/alpha/data", "--json",
		"--force", "--type", "job,company", "--from", "2025-03-02", "--to", "2025-03-02"))
	assert.Equal(t, []int{110, 0, 0}, []int{forced.Read, forced.Inserted, forced.Updated})

	assert.Contains(t, site.Run(0, "file", "list").Stdout, "data://alpha@github.com/alpha/data/2025/03-03/job.zip")
	assert.Contains(t, site.Run(0, "runs", "show", first.ID).Stdout, "342 read")
	assert.Len(t, testbed.JSON[[]runJSON](t, site.Run(0, "runs", "list", "--resource", "SYNC/github.com/alpha/data", "--since", "1h", "--json")), 3)
	assert.Empty(t, testbed.JSON[[]runJSON](t, site.Run(0, "runs", "list", "--until", "2025-01-01", "--json")))
}

func TestBadFilesFailAlone(t *testing.T) {
	t.Parallel()
	site, dir := testbed.NewSite(t), tablestest.Repository(t, 2)
	companies, err := os.ReadFile(filepath.Join(dir, "2025/03-01/company.zip"))
	require.NoError(t, err)
	require.NoError(t, sample.Repository{"2025/03-01/job.zip": []byte("PK?"), "2025/03-01/job_1.zip": companies}.Write(dir))

	out := site.Run(3, "sync", dir).Stdout
	assert.Regexp(t, `2025/03-01/job.zip: .*zip`, out)
	assert.Contains(t, out, "2025/03-01/job_1.zip: wrong type")
	assert.Contains(t, out, "128 read")

	assert.Contains(t, site.Run(0, "sync", dir).Stderr, "2 of the files failed before")
	assert.Len(t, testbed.JSON[[]struct{}](t, site.Run(0, "file", "list", "--state", "unreadable", "--json")), 2)
}

func TestImportAndMerge(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	workbook, err := sample.Workbook(record.Job, sample.Row{"job_id": "a", "name": "厨师"}, sample.Row{"job_id": "b", "year": "\x1b[2Jmany"})
	require.NoError(t, err)
	file := site.File("我的 jobs.xlsx", string(workbook))

	refused := site.Run(1, "import", file, "--user", "alice", "--max-rejected", "0").Stdout
	assert.Contains(t, refused, "nothing was merged")
	assert.NotContains(t, refused, "\x1b")

	files := testbed.JSON[[]struct{ ID, URI string }](t, site.Run(0, "file", "list", "--json"))
	require.Len(t, files, 1)
	assert.Equal(t, "data://alice@system/"+files[0].ID, files[0].URI)
	merged := testbed.JSON[runJSON](t, site.Run(3, "merge", files[0].ID[:12], "--max-rejected", "1", "--json"))
	assert.Equal(t, []int{2, 1, 1}, []int{merged.Read, merged.Inserted, merged.Rejected})
	assert.Contains(t, merged.Problems[0].Error, "row 3")
	assert.Equal(t, "厨师", testbed.Value[string](t, site.DB, `select name from job`))

	assert.Contains(t, site.Run(1, "import", file, "--type", "company").Stdout, "wrong type")
}

func TestDetachLeavesTheWorkToWorkersThatCannotSeeTheFolder(t *testing.T) {
	t.Parallel()
	site, dir := testbed.NewSite(t), tablestest.Repository(t, 4)

	detached := site.Run(0, "sync", dir, "--detach", "--page-size", "20", "--json")
	assert.Contains(t, detached.Stderr, "no worker is alive")
	require.NoError(t, os.RemoveAll(dir))
	site.Start("worker")
	site.Start("worker")

	testbed.UntilSQL(t, site.DB, `select end_datetime is not null from sluice.run`)
	ended := testbed.JSON[runJSON](t, site.Run(0, "runs", "show", testbed.JSON[runJSON](t, detached).ID, "--json"))
	assert.Equal(t, "succeeded", ended.Status)
	assert.Equal(t, 4*114, ended.Read)
}

func TestATokenIsNeverShown(t *testing.T) {
	t.Parallel()
	const token = "ghp_0123456789abcdef"
	site := testbed.NewSite(t).With("SLUICE_SECRET_GITHUB=" + token)
	remote := testbed.ClosedAddress(t) + "/alpha/data"
	for _, args := range [][]string{
		{"sync", "http://" + token + "@" + remote},
		{"sync", "http://" + remote, "--token-secret", token},
		{"sync", "http://" + remote, "--token-secret", "other-" + token},
		{"apply", "-f", site.File("plan.yaml", "{kind: Plan, name: a, spec: {source: 'http://"+remote+"', token: "+token+"}}")},
	} {
		result := site.With("SLUICE_SECRET_GITHUB=").Start(args...).Wait()
		assert.NotZero(t, result.Status)
		assert.Contains(t, result.Stderr, "SLUICE_SECRET_NAME")
		assert.NotContains(t, result.Stdout+result.Stderr, token)
	}
	assert.Zero(t, testbed.Value[int](t, site.DB, `select count(*) from sluice.task`))
}

func TestAnImportsDatesAreInTheInstallationsZone(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	site.Run(0, "timezone", "Europe/Berlin")
	imported := func(site *testbed.Site, id string, flags ...string) string {
		site.Run(0, append([]string{"import", site.File("jobs.csv", "job_id,first_publish_datetime\n"+id+",2025-03-01 12:00:00\n"), "--type", "job"}, flags...)...)
		return testbed.Value[string](t, site.DB, `select to_char(first_publish_datetime at time zone 'UTC', 'HH24:MI') from job where id = ?`, id)
	}
	assert.Equal(t, "11:00", imported(site, "a"))
	assert.Equal(t, "03:00", imported(site.With("SLUICE_TIMEZONE=Asia/Tokyo"), "b"))
	assert.Equal(t, "12:00", imported(site.With("SLUICE_TIMEZONE=Asia/Tokyo"), "c", "--timezone", "UTC"))
	assert.Contains(t, site.Run(0, "explain", "job", "a").Stdout, "2025-03-01 12:00:00 CET")
}

// runJSON is the JSON of a run that scripts rely on, spelled out here so that a renamed key fails.
type runJSON struct {
	ID, Status, Resource, Trigger string

	Read, Inserted, Updated, Unchanged, Duplicate, Rejected int

	Problems []struct{ Summary, Error string }
}
