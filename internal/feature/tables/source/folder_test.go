package source_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/localfile"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
)

func folderAt(dir string) source.Repository {
	return new(source.Opener).Open(source.Spec{Location: dir})
}

func fingerprint(t *testing.T, content string) string {
	id, err := source.Fingerprint(strings.NewReader(content))
	assert.NoError(t, err)
	return id
}

func textOf(content *spool.Buffer) string {
	if content == nil {
		return ""
	}
	text, err := io.ReadAll(spool.Reader(content))
	if err := errors.Join(err, content.Close()); err != nil {
		return err.Error()
	}
	return string(text)
}

// mixed has archives among other files.
func mixed() sample.Repository {
	return sample.Repository{
		"2025/03-01/job.zip": []byte("hello\n"), "2025/03-01/company_tag_12.zip": nil,
		"2025/02-30/job.zip": nil, "2025/03-01/Jobs.ZIP": nil, "2025/03-01/._job.zip": nil, "2025/03-01/notes.txt": nil,
		"2025/job.zip": nil, "docs/03-01/job.zip": nil, "2025/03-01/deeper/job.zip": nil, "README.md": nil,
	}
}

func TestFolderListsArchivesUnderGitsIDs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, mixed().Write(dir))
	require.NoError(t, os.Symlink("nowhere", filepath.Join(dir, "2025/03-01/job_1.zip")))
	listing, err := folderAt(dir).List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, source.Listing{
		Entries: []source.Entry{
			{Path: "2025/03-01/company_tag_12.zip", Fingerprint: "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"},
			{Path: "2025/03-01/job.zip", Fingerprint: "ce013625030ba8dba906f756967f9e9ca394464a"},
			{Path: "2025/03-01/job_1.zip"},
		},
		Ignored: []string{"2025/02-30/job.zip", "2025/03-01/Jobs.ZIP"},
	}, listing)
}

func TestBadPathIsTheUsersToFix(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	huge := filepath.Join(dir, "huge.zip")
	require.NoError(t, os.WriteFile(huge, nil, 0o600))
	require.NoError(t, os.Truncate(huge, localfile.MaxBytes+1))
	list := func(path string) error { _, err := folderAt(path).List(t.Context()); return err }
	read := func(path string) error { _, err := localfile.Read(path); return err }
	for _, test := range []struct {
		err  error
		kind fault.Kind
		want string
	}{
		{list(dir + "/absent"), fault.NotFound, "there is no folder"},
		{list(huge + "/under"), fault.NotFound, "there is no folder"},
		{list(huge), fault.Invalid, "`sluice import` takes one file"},
		{read(dir + "/absent"), fault.NotFound, "there is no file"},
		{read(huge + "/under"), fault.NotFound, "there is no file"},
		{read(dir), fault.Invalid, "is a folder"},
		{read(huge), fault.Invalid, "split it into parts"},
	} {
		require.ErrorContains(t, test.err, test.want)
		assert.Equal(t, test.kind, fault.KindOf(test.err), test.want)
	}
}

func TestClosedFolderNamesItsRemedy(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		t.Skip("root may read anything")
	}
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "2025"), 0))
	_, listing := folderAt(dir).List(t.Context())
	_, reading := localfile.Read(filepath.Join(dir, jobs))
	for _, err := range []error{listing, reading} {
		require.ErrorContains(t, err, "let the user "+access.Login()+" read it")
		assert.Equal(t, fault.Forbidden, fault.KindOf(err))
	}
}
