package tables_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/models"
)

// cutOff is a sound zip whose sheet ends in its last row, after rows that were good and one that was not.
func cutOff(t *testing.T) []byte {
	whole, err := sample.Workbook(record.Job, sample.Row{"job_id": "x"}, sample.Row{"name": "no key"}, sample.Row{"job_id": "y"}, sample.Row{"job_id": "z"})
	require.NoError(t, err)
	parts, err := zip.NewReader(bytes.NewReader(whole), int64(len(whole)))
	require.NoError(t, err)
	var cut bytes.Buffer
	out := zip.NewWriter(&cut)
	for _, part := range parts.File {
		content, err := fs.ReadFile(parts, part.Name)
		require.NoError(t, err)
		if end := bytes.LastIndex(content, []byte("</row>")); end >= 0 {
			content = content[:end]
		}
		w, err := out.Create(part.Name)
		require.NoError(t, err)
		_, err = w.Write(content)
		require.NoError(t, err)
	}
	require.NoError(t, out.Close())
	return cut.Bytes()
}

func TestBadFileFailsAloneUntilItsBytesChange(t *testing.T) {
	t.Parallel()
	for cause, bad := range map[string][]byte{
		"corrupt or cut-off zip":                    jobZip(t, "x|lost")[:500],
		"the file cannot be read past row 4":        cutOff(t),
		"wrong type: .* company file, not of a job": zipOf(t, record.Company, sample.Row{"name": "A"}),
		"the file is empty":                         {},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write(sample.Repository{day1: jobZip(t, "a|good"), day2: bad})
			run := s.sync(pageSize(1))
			assert.Equal(t, models.RunPartial, run.Status)
			require.Len(t, s.problems(run), 1)
			assert.Regexp(t, day2+": .*"+cause, s.problems(run)[0])
			assert.Equal(t, archive.Unreadable, s.file(day2).State)
			assert.Regexp(t, cause, s.file(day2).Error)
			assert.Equal(t, []string{"a|good"}, s.jobs())
			assert.Empty(t, s.lines(`select uri from sluice.archive_page union select uri from sluice.rejected_row union select id from sluice.task where attempts > 1`))

			run = s.sync()
			assert.Empty(t, s.downloads(run))
			assert.EqualValues(t, 1, run.Counters["known_bad"])

			s.write(sample.Repository{day2: jobZip(t, "b|mended")})
			assert.Equal(t, models.RunSucceeded, s.sync().Status)
			assert.Empty(t, s.file(day2).Error)

			s.write(sample.Repository{day2: bad})
			assert.Equal(t, models.RunFailed, s.sync(pageSize(1)).Status, "no work was done")
			assert.Equal(t, []string{"a|good", "b|mended"}, s.jobs(), "bad bytes replace nothing")

			s.write(sample.Repository{day2: jobZip(t, "c|next")})
			s.sync()
			assert.Equal(t, []string{"a|good", "c|next"}, s.jobs())
		})
	}
}

func TestFileThatCannotBeOpenedFailsAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|good")})
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, day2), 0o750))
	run := s.sync()
	assert.Equal(t, models.RunPartial, run.Status)
	assert.Equal(t, []string{day2 + ": " + filepath.Join(s.dir, day2) + " is a folder, not a file"}, s.problems(run))
	assert.Equal(t, []string{"a|good"}, s.jobs())
}

func TestRejectedRowsAreKeptAndBoundedByMaxRejected(t *testing.T) {
	t.Parallel()
	const rejected = `select concat_ws('|', row_number, column_name, value, reason, cells->>'name') from sluice.rejected_row`
	most := func(n int) func(*plan.Args) { return func(a *plan.Args) { a.MaxRejected, a.PageSize = n, 2 } }
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|good", "b|good", "c|pay|what's ?0", "|keyless", "a|date||soon", "d|good")})

	run := s.sync(most(2))
	assert.Equal(t, models.RunFailed, run.Status)
	assert.Equal(t, []string{day1 + `: 3 of its 6 rows were rejected, more than maxRejected (2), so nothing was merged; ` +
		`the first: row 4, 最低薪资 (salary_min) "what's ?0": not a number`}, s.problems(run))
	assert.Equal(t, archive.Refused, s.file(day1).State)
	assert.Len(t, s.lines(rejected), 3)
	assert.Empty(t, s.records())
	assert.Empty(t, s.downloads(s.sync(most(2))))

	run = s.sync(most(3))
	assert.Equal(t, models.RunPartial, run.Status)
	assert.Equal(t, archive.Counts{Read: 6, Inserted: 3, Rejected: 3}, countsOf(run))
	assert.Equal(t, []string{"a|good", "b|good", "d|good"}, s.jobs())
	rows := s.lines(rejected)
	require.Len(t, rows, 3)
	assert.Equal(t, []string{"4|salary_min|what's ?0|not a number|pay", "5|job_id||no key: the cell is blank|keyless"}, rows[:2])
	assert.Regexp(t, `^6\|publish_datetime\|soon\|not a date`, rows[2])
	assert.Equal(t, []string{day1 + ", page 2 of 3: rejected 2 rows; the first", day1 + ", page 3 of 3: rejected row 6, 记录更新日期 (publish_datetime) \"soon\""},
		s.lines(`select summary || ': ' || split_part(error_reason, ':', 1) from sluice.task where run_id = ? and status = 'FINISHED_BUT_ERROR'`, run.ID))
	assert.Empty(t, s.downloads(s.sync(most(3))))

	s.write(sample.Repository{day1: jobZip(t, "a|good")})
	s.sync()
	assert.Empty(t, s.lines(rejected), "they go with the bytes that held them")
}

func TestWideRejectedRowsEndAPageEarly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	file := upload([]byte("job_id,name\n"+strings.Repeat("a,"+strings.Repeat("x", 1<<20)+"\n", 17)+"b,good\n"), record.Job)
	file.Name = "wide.csv"
	assert.Equal(t, archive.Counts{Read: 18, Inserted: 1, Rejected: 17}, countsOf(s.await(s.archives.Import(t.Context(), admin, file))))
	assert.Equal(t, []string{"2 merged"}, s.lines(`select pages || ' ' || state from sluice.archive`))
}
