package tables_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

const storedFiles = `select name from sluice.file where content is not null`

// waitingReads start a run whose file is stored, and whose download has yet to run.
var waitingReads = map[string]func(*site) (*models.Run, error){
	"a sync of a new file": func(s *site) (*models.Run, error) {
		s.write(sample.Repository{day1: jobZip(s.t, "a|one")})
		return s.plans.Sync(s.t.Context(), admin, s.args())
	},
	"a forced sync": func(s *site) (*models.Run, error) {
		s.write(sample.Repository{day1: jobZip(s.t, "a|one")})
		s.sync()
		return s.plans.Sync(s.t.Context(), admin, s.args(force))
	},
	"an import": func(s *site) (*models.Run, error) {
		return s.importFile("jobs.csv", []byte("job_id,name\na,one\n"), func(i *archive.Import) { i.Contributor = "alpha" })
	},
}

func TestCancellingARunAfterARetractionLeavesNoBytes(t *testing.T) {
	t.Parallel()
	for name, start := range waitingReads {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			run, err := start(s)
			require.NoError(t, err)
			s.retract(ofAlpha)
			require.Empty(t, s.lines(`select id from sluice.run where id = ? and end_datetime is not null`, run.ID), "it still waits")
			_, err = (&runs.Service{DB: s.db, Engine: s.engine}).CancelRun(t.Context(), admin, run.ID)
			require.NoError(t, err)
			assert.Empty(t, s.lines(storedFiles))
		})
	}
}

func TestADownloadThatARetractionStopsNeedsNoBytes(t *testing.T) {
	t.Parallel()
	for name, start := range waitingReads {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			run, err := start(s)
			require.NoError(t, err)
			require.NoError(t, os.RemoveAll(s.dir)) // as for a worker on another machine
			s.retract(ofAlpha)
			run = s.await(run, nil)
			assert.Equal(t, models.RunSucceeded, run.Status, s.problems(run))
			assert.EqualValues(t, 1, run.Counters["retracted"])
			assert.Equal(t, []string{"retracted"}, s.lines(`select state from sluice.archive`))
			assert.Empty(t, s.lines(storedFiles))
		})
	}
}

func TestADownloadWhoseBytesWereDroppedOtherwiseFails(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	run, err := waitingReads["an import"](s)
	testbed.Exec(t, s.db, `update sluice.file set content = null, is_delete = true`)
	assert.Contains(t, strings.Join(s.problems(s.await(run, err)), ""), "were dropped")
	assert.Empty(t, s.lines(`select uri from sluice.archive`))
}

func TestADownloadLocksNoFileWhileItWaitsForARetraction(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one")})
	require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`}`))
	s.runPlan(resource.RunOptions{})
	retraction, err := s.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, retraction, `select pg_advisory_xact_lock(hashtext('sluice retraction'))`)

	run, err := s.store.Run(t.Context(), admin, "plan/alpha", resource.RunOptions{Force: true})
	require.NoError(t, err)
	var syncing errgroup.Group
	syncing.Go(func() error { _, err := s.work(run); return err })
	testbed.Until(t, "the download waits", func() bool {
		return testbed.Value[bool](t, s.db, `select exists (select from pg_stat_activity where datname = current_database() and wait_event = 'advisory')`)
	})
	unlocked := testbed.Value[[]string](t, retraction, `select name from sluice.file for no key update skip locked`)
	require.NoError(t, retraction.Rollback())
	require.NoError(t, syncing.Wait())
	assert.Equal(t, []string{"job.zip"}, unlocked)
}
