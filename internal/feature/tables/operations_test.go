package tables_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// file is what is listed for a path of the synced folder.
func (s *site) file(path string) archive.Archive {
	s.t.Helper()
	files, err := s.archives.List(s.t.Context(), admin, archive.Filter{Prefix: alpha.URI(path)})
	require.NoError(s.t, err)
	require.Len(s.t, files, 1)
	return files[0]
}

func upload(content []byte, kind *record.Type) archive.Import {
	return archive.Import{Name: "out/what's ?.xlsx", Content: bytes.NewReader(content), Type: kind, Contributor: "bo", Options: archive.DefaultOptions()}
}

func TestImportFindsTheTypeAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	workbook, err := sample.Workbook(record.Company, sample.Row{"name": "A"})
	require.NoError(t, err)
	for table, content := range map[string][]byte{"company": workbook, "job": jobZip(t, "a|undated")} {
		assert.Equal(t, archive.Counts{Read: 1, Inserted: 1}, countsOf(s.await(s.archives.Import(t.Context(), admin, upload(content, nil)))))
		assert.Equal(t, []string{"data://bo@system/" + record.Hash(string(content))}, s.lines(`select uri from `+table))
		assert.Equal(t, archive.Counts{Read: 1, Unchanged: 1}, countsOf(s.await(s.archives.Import(t.Context(), admin, upload(content, nil)))),
			"undated rows keep the time of the first import")
	}
	assert.Len(t, s.lines(`select target from sluice.audit_log join sluice.run on run.id = target where resource = ?`, "import/what's ?.xlsx"), 4)
}

func TestImportUnderTheWrongTypeHarmsNothing(t *testing.T) {
	t.Parallel()
	s, content := newSite(t), jobZip(t, "a|one")
	for _, step := range []struct {
		kind    *record.Type
		problem string
		jobs    int
	}{{record.Company, "wrong type", 0}, {record.Job, "^$", 1}, {record.Company, "already merged as a job file", 1}} {
		run := s.await(s.archives.Import(t.Context(), admin, upload(content, step.kind)))
		assert.Regexp(t, step.problem, strings.Join(s.problems(run), ""))
		assert.Len(t, s.jobs(), step.jobs)
	}
	assert.Equal(t, []string{"job|merged"}, s.lines(`select type || '|' || state from sluice.archive`))
}

func TestMergeReadsStoredBytesAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|good", "|keyless")})
	s.sync(func(a *plan.Args) { a.MaxRejected = 0 })
	id := s.file(day1).FileID
	assert.Equal(t, models.RunFailed, s.await(s.archives.Merge(t.Context(), admin, id, nil)).Status)
	assert.Equal(t, archive.Counts{Read: 2, Inserted: 1, Rejected: 1}, countsOf(s.await(s.archives.Merge(t.Context(), admin, id[:8], &archive.Changes{MaxRejected: new(1)}))))
	assert.Equal(t, archive.Counts{Read: 2, Unchanged: 1, Rejected: 1}, countsOf(s.await(s.archives.Merge(t.Context(), admin, alpha.URI(day1), nil))))

	testbed.Exec(t, s.db, `update sluice.file set content = null, is_delete = true`)
	assert.Regexp(t, "to keep within SLUICE_FILE_BUDGET: sync it with --force", s.problems(s.await(s.archives.Merge(t.Context(), admin, id, nil))))
	s.sync(force)
	assert.EqualValues(t, 2, countsOf(s.await(s.archives.Merge(t.Context(), admin, id, nil))).Read)
}

func TestOperationsRefuse(t *testing.T) {
	t.Parallel()
	s, same, viewer := newSite(t), jobZip(t, "a|one"), access.Actor{Role: access.Viewer}
	s.write(sample.Repository{day1: same, day2: same})
	s.sync()
	id, nameless := s.file(day1).FileID, upload(same, nil)
	nameless.Contributor = " "
	refusal := func(_ any, err error) error { return err }
	for _, test := range []struct {
		err  error
		kind fault.Kind
		want string
	}{
		{refusal(s.archives.Import(t.Context(), viewer, upload(same, nil))), fault.Forbidden, "operator"},
		{refusal(s.archives.Import(t.Context(), admin, nameless)), fault.Usage, "name is empty"},
		{refusal(s.archives.Import(t.Context(), admin, upload([]byte("a,b"), nil))), fault.Invalid, "what's ?.xlsx: the file is not a zip"},
		{refusal(s.archives.Merge(t.Context(), viewer, id, nil)), fault.Forbidden, "operator"},
		{refusal(s.archives.Merge(t.Context(), admin, id[:7], nil)), fault.NotFound, "sluice file list"},
		{refusal(s.archives.Merge(t.Context(), admin, id, nil)), fault.Conflict, "name the URI"},
		{refusal(s.archives.Merge(t.Context(), admin, alpha.URI(day1), &archive.Changes{MaxRejected: new(-1)})), fault.Usage, "negative"},
		{refusal(s.archives.List(t.Context(), access.Actor{}, archive.Filter{})), fault.Forbidden, "viewer"},
	} {
		require.ErrorContains(t, test.err, test.want)
		assert.Equal(t, test.kind, fault.KindOf(test.err), test.want)
	}
}

func TestListFilters(t *testing.T) {
	t.Parallel()
	const companies = "2025/03-01/company.zip"
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one"), day2: []byte("junk"), companies: zipOf(t, record.Company)})
	s.sync()
	for filter, want := range map[archive.Filter][]string{
		{}:                 {companies, day1, day2},
		{Type: record.Job}: {day1, day2},
		{Type: record.Job, State: archive.Merged}: {day1},
		{Prefix: alpha.URI("2025/03-01")}:         {companies, day1},
		{Prefix: "%"}:                             nil,
	} {
		files, err := s.archives.List(t.Context(), admin, filter)
		require.NoError(t, err)
		var names []string
		for _, file := range files {
			names = append(names, file.Name)
		}
		assert.Equal(t, want, names)
	}
	assert.EqualValues(t, len("junk"), s.file(day2).Size)
}
