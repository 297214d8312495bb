package tables_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// syncFirstPage syncs in pages of one row, of which all but the first fail.
func (s *site) syncFirstPage() *models.Run {
	failing := wire(s.t, s.config, func(merge worker.Handler) worker.Handler {
		return worker.Type[archive.Page](merge.Type()).Handler(func(ctx context.Context, task worker.Task, page archive.Page) error {
			if page.Number > 1 {
				return worker.Permanent(errors.New("the disk is full"))
			}
			return merge.Handle(ctx, task)
		})
	})
	failing.dir = s.dir
	return failing.sync(pageSize(1))
}

// retry starts a run's failed tasks again, in no lane.
func (s *site) retry(of *models.Run) (run *models.Run, err error) {
	ids := testbed.Value[[]string](s.t, s.db, `select id from sluice.task where run_id = ?`, of.ID)
	err = s.engine.InTx(s.t.Context(), func(ctx context.Context, tx *engine.Tx) (err error) {
		run, err = tx.Retry(ctx, engine.RunRequest{Resource: of.Resource, Trigger: models.Retry}, ids)
		return err
	})
	return run, err
}

func TestLackingRowsGoWithTheLastPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "c|earlier"), day2: jobZip(t, "a|old", "b|old", "c|old", "d|old")})
	s.sync()
	s.write(sample.Repository{day2: jobZip(t, "a|new", "b|new")})
	halted := s.syncFirstPage()
	assert.Equal(t, []string{"a|new", "b|old", "c|old", "d|old"}, s.jobs())
	assert.Equal(t, archive.Merging, s.file(day2).State)

	assert.EqualValues(t, 2, s.await(s.retry(halted)).Counters["removed"])
	assert.Equal(t, []string{"a|new", "b|new", "c|earlier"}, s.jobs())
	assert.Equal(t, archive.Merged, s.file(day2).State)
}

func TestPagesOfReplacedBytesWriteNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|old", "b|old", "c|old")})
	old := s.syncFirstPage()
	s.write(sample.Repository{day1: jobZip(t, "d|new", "b|new")})
	current := s.syncFirstPage()

	run := s.await(s.retry(old))
	assert.Equal(t, models.Tally{Total: 2, OK: 2}, run.Tasks)
	assert.Zero(t, countsOf(run))
	assert.Equal(t, []string{"a|old", "d|new"}, s.jobs())

	s.await(s.retry(current))
	assert.Equal(t, []string{"b|new", "d|new"}, s.jobs())
}

func TestNextSyncFinishesAHalfMergedFile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one", "b|two")})
	assert.Equal(t, models.RunPartial, s.syncFirstPage().Status)
	assert.Equal(t, archive.Counts{Read: 2, Inserted: 1, Unchanged: 1}, countsOf(s.sync()))
	assert.Equal(t, []string{"a|one", "b|two"}, s.jobs())
}

func TestQueuedMergeDoesNotBringOlderBytesBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|old")})
	s.sync()
	s.write(sample.Repository{day1: jobZip(t, "a|new")})
	_, err := s.plans.Sync(t.Context(), admin, s.args())
	require.NoError(t, err)
	assert.Zero(t, countsOf(s.await(s.archives.Merge(t.Context(), admin, alpha.URI(day1), nil))))
	assert.Equal(t, []string{"a|new"}, s.jobs())
}
