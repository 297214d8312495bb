package tables_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/feature/tables/source/gittest"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

func TestGitRemoteGivesTheSameRowsAsTheFolder(t *testing.T) {
	t.Parallel()
	remote, s, folder := gittest.New(t), newSite(t), newSite(t)
	s.archives.Sources.Secrets, folder.dir = secret.Store{"SLUICE_SECRET_GIT": gittest.Token}, remote.Dir
	overHTTP := func(a *plan.Args) { a.Source = source.Spec{Location: remote.URL, Token: "${secret:GIT}"} }
	for _, step := range []struct {
		name      string
		change    func()
		downloads int
	}{
		{"the first commit", func() { remote.Commit(generated(t, 1, 2)) }, 8},
		{"no change", func() {}, 0},
		{"a new commit", func() { remote.Commit(sample.Repository{day3: jobZip(t, "a|new", "b|new")}) }, 1},
		{"a force push", func() { remote.Rewrite(sample.Repository{day3: jobZip(t, "a|forced")}) }, 1},
		{"an empty cache", func() {
			require.NoError(t, os.RemoveAll(s.archives.Sources.CacheDir))
			remote.Commit(generated(t, 2, 1))
		}, 4},
	} {
		step.change()
		run := s.sync(overHTTP)
		require.Equal(t, models.RunSucceeded, run.Status, "%s: %s", step.name, s.problems(run))
		assert.Len(t, s.downloads(run), step.downloads, step.name)
		folder.sync()
		require.Equal(t, folder.records(), s.records(), step.name)
	}
	assert.Empty(t, folder.downloads(folder.sync(func(a *plan.Args) {
		folder.archives.Sources.Secrets = s.archives.Sources.Secrets
		overHTTP(a)
	})), "a folder and a remote know each other's files")
}

func TestRemoteFailuresNameTheRemedyAndNeverTheToken(t *testing.T) {
	t.Parallel()
	const wrong = "made-up-and-wrong"
	var log bytes.Buffer
	remote := gittest.New(t)
	remote.Commit(sample.Repository{day1: jobZip(t, "a|one")})
	s := wire(t, engine.Config{
		DB: testbed.DB(t), Redis: testbed.Redis(t), Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}, nil)
	s.archives.Sources.Secrets = secret.Store{"SLUICE_SECRET_GIT": gittest.Token, "SLUICE_SECRET_WRONG": wrong}
	for _, test := range []struct {
		url, token, problem string
		status              models.RunStatus
		attempts            int
	}{
		{remote.URL, "WRONG", "refused the token .* check that SLUICE_SECRET_WRONG", models.RunFailed, 1},
		{remote.Server + "/alpha/absent", "GIT", "was not found .* check the URL", models.RunFailed, 1},
		{gittest.Unreachable(), "GIT", "cannot reach .* check the URL, the network", models.RunFailed, 2},
		{remote.URL, "GIT", "^$", models.RunSucceeded, 1},
	} {
		require.NoError(t, s.apply(
			fmt.Sprintf(`{source: %q, token: "${secret:%s}", policy: {retry: {max: 1, delay: 1ms}}}`, test.url, test.token)))
		run := s.runPlan(resource.RunOptions{})
		assert.Equal(t, test.status, run.Status)
		assert.Regexp(t, test.problem, strings.Join(s.problems(run), ""))
		assert.Equal(t, test.attempts, testbed.Value[int](t, s.db, `select max(attempts) from sluice.task where run_id = ?`, run.ID), test.problem)
	}

	all := []string{log.String()}
	for _, table := range s.lines(`select tablename::text from pg_tables where schemaname = current_schema`) {
		all = append(all, s.lines(`select r::text from ? r`, bun.Ident(table))...)
	}
	require.Contains(t, all[0], "cannot reach")
	for _, token := range []string{gittest.Token, wrong} {
		assert.NotContains(t, strings.Join(all, "\n"), token)
		assert.NotContains(t, strings.Join(all, "\n"), base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token)))
	}
}
