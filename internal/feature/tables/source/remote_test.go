package source_test

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/feature/tables/source/gittest"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/testbed"
)

const (
	wrongToken = "made-up-and-wrong"
	jobs       = "2025/03-01/job.zip"
)

// newLimiter has the Limit api, of so many calls an hour.
func newLimiter(t *testing.T, calls int) *limit.Limiter {
	l := &limit.Limiter{DB: testbed.DB(t), Redis: testbed.Redis(t)}
	testbed.Exec(t, l.DB, `insert into sluice.resource (id, key, kind, name, spec, version) values ('1', 'limit/api', 'Limit', 'api', ?, 1)`,
		limit.Spec{Rate: limit.Rate{Calls: calls, Per: timing.Duration("1h")}})
	return l
}

// machine starts with an empty cache.
func machine(t *testing.T, l *limit.Limiter) *source.Opener {
	return &source.Opener{
		Limiter: l, CacheDir: t.TempDir(), Secrets: secret.Store{
			"SLUICE_SECRET_GIT": gittest.Token, "SLUICE_SECRET_WRONG": wrongToken,
			"SLUICE_SECRET_NAMED": gittest.User + ":" + gittest.UserToken, "SLUICE_SECRET_UNNAMED": gittest.UserToken,
		},
	}
}

func spec(url string) source.Spec {
	return source.Spec{Location: url, Token: "${secret:GIT}", Limit: "api"}
}

// requireSame checks a repository's listing and files against the remote's working tree.
func requireSame(t *testing.T, remote *gittest.Remote, repository source.Repository) {
	t.Helper()
	folder := folderAt(remote.Dir)
	want, err := folder.List(t.Context())
	require.NoError(t, err)
	got, err := repository.List(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, got)
	for _, entry := range got.Entries {
		content, err := repository.Read(t.Context(), entry)
		require.NoError(t, err)
		require.Equal(t, entry.Fingerprint, fingerprint(t, textOf(content)))
	}
}

func TestRemoteFollowsItsBranch(t *testing.T) {
	t.Parallel()
	remote := gittest.New(t)
	repository := machine(t, newLimiter(t, 100)).Open(spec(remote.URL))
	for _, step := range []struct {
		name   string
		change func()
		calls  int64
	}{
		{"no commit yet", func() {}, 1},
		{"the first commit", func() { remote.Commit(mixed()) }, 2},
		{"no change", func() {}, 1},
		{"a new commit", func() {
			remote.Commit(sample.Repository{jobs: []byte("two"), "2025/03-02/job.zip": make([]byte, 2<<20)})
		}, 2},
		{"a force push", func() { remote.Rewrite(sample.Repository{jobs: []byte("three")}) }, 2},
		{"two commits", func() {
			remote.Commit(sample.Repository{jobs: []byte("four")})
			remote.Commit(sample.Repository{jobs: []byte("five")})
		}, 2},
		{"a force push back to a commit never fetched", func() { remote.Git("reset", "--hard", "HEAD~") }, 2},
		{"a force push back to one that was", func() { remote.Git("reset", "--hard", "HEAD~") }, 2},
		{"a HEAD that names no branch", func() { remote.Git("symbolic-ref", "HEAD", "refs/heads/master") }, 1},
	} {
		t.Log(step.name)
		step.change()
		requireSame(t, remote, repository)
		assert.Equal(t, step.calls, remote.Calls.Swap(0), step.name)
	}
}

func TestFetchLeavesOutTheFilesThatTheCacheHas(t *testing.T) {
	t.Parallel()
	remote, opener := gittest.New(t), machine(t, newLimiter(t, 100))
	large := make([]byte, 256<<10)
	_, _ = rand.Read(large)
	remote.Commit(sample.Repository{jobs: large})
	for _, commits := range []int{0, 1, 3} {
		for range commits {
			remote.Commit(sample.Repository{"2025/03-02/job.zip": []byte(rand.Text())})
		}
		requireSame(t, remote, opener.Open(spec(remote.URL)))
	}
	packs, err := filepath.Glob(filepath.Join(opener.CacheDir, "git", "*", "objects", "pack", "*.pack"))
	require.NoError(t, err)
	require.Len(t, packs, 3)
	var fetched int64
	for _, pack := range packs {
		info, err := os.Stat(pack)
		require.NoError(t, err)
		fetched += info.Size()
	}
	assert.Less(t, fetched, int64(len(large))+16<<10)
}

func TestSecretMayNameItsUser(t *testing.T) {
	t.Parallel()
	remote := gittest.New(t)
	remote.Commit(mixed())
	requireSame(t, remote, machine(t, newLimiter(t, 100)).Open(source.Spec{Location: remote.URL, Token: "${secret:NAMED}"}))
}

func TestAnotherMachineFetchesOnceForAllItsReads(t *testing.T) {
	t.Parallel()
	remote := gittest.New(t)
	remote.Commit(sample.Repository{jobs: []byte("now")})
	other := machine(t, newLimiter(t, 100))
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			content, err := other.Open(spec(remote.URL)).Read(t.Context(), source.Entry{Path: jobs, Fingerprint: fingerprint(t, "now")})
			assert.Equal(t, "now", textOf(content))
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.EqualValues(t, 2, remote.Calls.Load())

	listed := fingerprint(t, "as it was listed")
	content, err := other.Open(spec(remote.URL)).Read(t.Context(), source.Entry{Path: jobs, Fingerprint: listed})
	require.NoError(t, err)
	assert.Equal(t, "now", textOf(content))
	_, err = other.Open(spec(remote.URL)).Read(t.Context(), source.Entry{Path: "2025/03-02/job.zip", Fingerprint: listed})
	require.ErrorContains(t, err, "2025/03-02/job.zip is not in")
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
}

func TestProcessesShareACache(t *testing.T) {
	t.Parallel()
	remote, l, shared := gittest.New(t), newLimiter(t, 100), t.TempDir()
	for _, content := range []string{"first", "second"} {
		remote.Commit(sample.Repository{jobs: []byte(content)})
		var group errgroup.Group
		for range 4 {
			process := machine(t, l)
			process.CacheDir = shared
			group.Go(func() error {
				got, err := process.Open(spec(remote.URL)).Read(t.Context(), source.Entry{Path: jobs, Fingerprint: fingerprint(t, content)})
				assert.Equal(t, content, textOf(got))
				return err
			})
		}
		require.NoError(t, group.Wait())
	}
}

func TestFetchLeavesNoDraftAndClearsAbandonedOnes(t *testing.T) {
	t.Parallel()
	remote, opener := gittest.New(t), machine(t, newLimiter(t, 100))
	fetch := func(content string) []string {
		remote.Commit(sample.Repository{jobs: []byte(content)})
		requireSame(t, remote, opener.Open(spec(remote.URL)))
		dirs, err := filepath.Glob(filepath.Join(opener.CacheDir, "git", "*"))
		require.NoError(t, err)
		return dirs
	}
	dirs := fetch("first")
	require.Len(t, dirs, 1)
	abandoned, inUse := dirs[0]+".aside-abandoned", dirs[0]+".aside-in-use"
	require.NoError(t, errors.Join(os.Mkdir(abandoned, 0o700), os.Mkdir(inUse, 0o700), os.Chtimes(abandoned, time.Time{}, time.Unix(1, 0))))
	assert.Equal(t, []string{dirs[0], inUse}, fetch("second"))
}

func TestDamagedCacheIsFetchedAgain(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, 1000)
	overwrite := func(from, to int) func([]byte) []byte { // in hundredths of the file
		return func(content []byte) []byte {
			for i := len(content) * from / 100; i < len(content)*to/100; i++ {
				content[i] ^= 0x55
			}
			return content
		}
	}
	empty := func([]byte) []byte { return nil }
	for name, damages := range map[string]map[string]func([]byte) []byte{
		"an empty pack":             {"objects/pack/*.pack": empty},
		"a cut-off pack":            {"objects/pack/*.pack": func(content []byte) []byte { return content[:len(content)/2] }},
		"bad trees":                 {"objects/pack/*.pack": overwrite(40, 70)},
		"a bad file":                {"objects/pack/*.pack": overwrite(85, 93)},
		"a bad index":               {"objects/pack/*.idx": overwrite(0, 100)},
		"bad offsets":               {"objects/pack/*.idx": overwrite(92, 97)},
		"an empty reference":        {"refs/sluice/*": empty},
		"a bad pack and reference":  {"objects/pack/*.pack": empty, "refs/sluice/*": empty},
		"a bad index and reference": {"objects/pack/*.idx": empty, "refs/sluice/*": empty},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote, opener := gittest.New(t), machine(t, l)
			repository := opener.Open(spec(remote.URL))
			damage := func() {
				for pattern, change := range damages {
					paths, err := filepath.Glob(filepath.Join(opener.CacheDir, "git", "*", pattern))
					require.NoError(t, err)
					require.NotEmpty(t, paths)
					for _, path := range paths {
						content, err := os.ReadFile(path)
						require.NoError(t, err)
						require.NoError(t, os.Remove(path)) // packs are read-only
						require.NoError(t, os.WriteFile(path, change(content), 0o600))
					}
				}
			}
			remote.Commit(sample.Repository{jobs: []byte(fingerprint(t, ""))})
			requireSame(t, remote, repository)
			damage()
			requireSame(t, remote, repository)
			damage()
			remote.Commit(sample.Repository{"2025/03-02/job.zip": []byte("more")})
			requireSame(t, remote, repository)
		})
	}
}
