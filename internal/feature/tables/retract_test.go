package tables_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const (
	beta     = source.Origin("example.com/beta/data")
	ofAlpha  = "data://alpha@"
	fileList = `select state || ' ' || name from sluice.archive where origin = ?`
)

func (s *site) retract(prefix string) *models.Run {
	s.t.Helper()
	return s.await(s.archives.Retract(s.t.Context(), admin, prefix))
}

func as(origin source.Origin) func(*plan.Args) { return func(a *plan.Args) { a.Origin = origin } }

func TestSlowRetractingLeavesWhatTheOthersLeave(t *testing.T) {
	t.Parallel()
	check(t, func(t *rapid.T, s *site) {
		var (
			others []drawn
			runs   []*models.Run
		)
		for _, origin := range []source.Origin{alpha, "example.org/alpha/more", beta} {
			var folder []drawn
			for _, kind := range record.Types() {
				folder = append(folder, drawn{origin, "2025-03-01", kind, rowsOf(kind).Draw(t, "rows")})
			}
			run, err := s.start(2, folder...)
			require.NoError(t, err)
			if runs = append(runs, run); rapid.Bool().Draw(t, "merged before") {
				s.await(run, nil)
			}
			if origin == beta {
				others = folder
			}
		}
		retraction, err := s.archives.Retract(s.t.Context(), admin, ofAlpha)
		require.NoError(t, err)
		var all errgroup.Group
		for _, run := range append(runs, retraction) {
			all.Go(func() error { _, err := s.work(run); return err })
		}
		require.NoError(t, all.Wait())
		s.requireModel(others)
		require.Equal(t, slices.Repeat([]string{"retracted"}, 8), s.lines(`select state from sluice.archive where origin <> ?`, beta))
		require.Empty(t, s.lines(`select uri from sluice.archive_page union select uri from sluice.rejected_row where starts_with(uri, ?)`, ofAlpha))
	})
}

func TestQueuedPagesOfARetractedFileWriteNothing(t *testing.T) {
	t.Parallel()
	var first sync.Once
	merged, retracted := make(chan struct{}), make(chan struct{})
	s := wire(t, engine.Config{DB: testbed.DB(t), Redis: testbed.Redis(t), Log: slog.New(slog.DiscardHandler)}, func(merge worker.Handler) worker.Handler {
		return worker.Type[archive.Page](merge.Type()).Handler(func(ctx context.Context, task worker.Task, page archive.Page) error {
			if page.Number > 1 {
				<-retracted
			} else {
				defer first.Do(func() { close(merged) })
			}
			return merge.Handle(ctx, task)
		})
	})
	s.write(sample.Repository{day1: jobZip(t, "a|1", "b|2", "c|3")})
	run, err := s.plans.Sync(t.Context(), admin, s.args(pageSize(1)))
	require.NoError(t, err)
	var syncing errgroup.Group
	syncing.Go(func() error { _, err := s.work(run); return err })
	<-merged
	assert.EqualValues(t, 1, s.retract(ofAlpha).Counters["removed"])
	close(retracted)
	require.NoError(t, syncing.Wait())
	assert.Empty(t, s.records())
	assert.Equal(t, archive.Retracted, s.file(day1).State)
}

func TestWhatIsRetractedComesBackOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one"), day2: jobZip(t, "b|two")})
	s.sync()
	s.retract(alpha.URI("2025/03-01"))
	s.write(sample.Repository{day1: jobZip(t, "a|changed"), day3: jobZip(t, "c|new")})
	run := s.sync()
	assert.Equal(t, []string{day3}, s.downloads(run))
	assert.EqualValues(t, 1, run.Counters["retracted"])
	assert.Equal(t, []string{"b|two", "c|new"}, s.jobs())

	s.retract(ofAlpha)
	assert.Zero(t, s.retract(ofAlpha).Counters["files"])
	s.sync(force)
	assert.Equal(t, []string{"a|changed", "b|two", "c|new"}, s.jobs())
	assert.Equal(t, []string{"merged " + day1, "merged " + day2, "merged " + day3}, s.lines(fileList, alpha))
}

func TestARetractionGoesOnPastOnePage(t *testing.T) {
	t.Parallel()
	s, file := newSite(t), &strings.Builder{}
	file.WriteString("id,tags\n")
	for i := range archive.DefaultPageSize + 1 {
		fmt.Fprintf(file, "%d,\"%s\"\n", i, []string{"x,y", ""}[i%2])
	}
	s.await(s.importFile("tags.csv", []byte(file.String())))
	assert.EqualValues(t, archive.DefaultPageSize+1, s.retract("data://bo@system/").Counters["removed"])
	assert.Empty(t, s.records())
}

func TestImpact(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one")})
	s.sync(as(beta))
	s.write(sample.Repository{day2: jobZip(t, "a|two", "b|two")})
	s.sync()
	_, err := s.plans.Sync(t.Context(), admin, s.args(as("example.com/alphabet/data")))
	require.NoError(t, err)

	impact, err := s.archives.Impact(t.Context(), admin, "data://alpha")
	require.NoError(t, err)
	assert.Equal(t, archive.TableShare{Table: "job", SourceRows: 3, Recomputed: 1, Removed: 1}, impact.Tables[0])
	impact.Tables = nil
	assert.Equal(t, &archive.Impact{Prefix: "data://alpha", Contributors: []string{"alpha", "alphabet"}, Files: 2, Pending: 1}, impact)

	for prefix, kind := range map[string]fault.Kind{"": fault.Usage, "data://": fault.Usage, "alpha": fault.Usage, "data://%": fault.NotFound} {
		_, err := s.archives.Retract(t.Context(), admin, prefix)
		assert.Equal(t, kind, fault.KindOf(err), prefix)
	}
	_, err = s.archives.Retract(t.Context(), access.Actor{Role: access.Operator}, ofAlpha)
	assert.Equal(t, fault.Forbidden, fault.KindOf(err))
}

func TestTheBudgetDropsTheOldestBytesThatHaveMerged(t *testing.T) {
	t.Parallel()
	s, stored := newSite(t), `select archive.name from sluice.archive join sluice.file on file.id = file_id where content is not null and not is_delete`
	const bad = "2025/02-01/job.zip"
	s.write(sample.Repository{bad: []byte("junk")})
	s.sync()
	s.archives.Budget = int64(len(jobZip(t, "a|x"))) * 5 / 2
	for _, day := range []string{day1, day2, day3} {
		s.write(sample.Repository{day: jobZip(t, day+"|x")})
		s.sync()
	}
	assert.Equal(t, []string{bad, day2, day3}, s.lines(stored))
	assert.True(t, s.file(day1).Dropped)
	assert.Len(t, s.jobs(), 3)
	assert.Empty(t, s.downloads(s.sync()))

	s.archives.Budget = 1
	assert.Empty(t, s.problems(s.sync(force, func(a *plan.Args) { a.From = "2025-03-01" })), "bytes that wait for their download stay")
	assert.Equal(t, []string{bad}, s.lines(stored))
}

func TestAPrefixMayBeTypedWithoutItsEscapes(t *testing.T) {
	t.Parallel()
	const origin, typed = "example.com/张 三/数据(1)", "data://张 三@example.com/张 三/数据(1)/"
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one", "b|two|面议")})
	s.sync(as(origin))
	s.await(s.archives.Merge(t.Context(), admin, typed+day1, nil))
	for _, prefix := range []string{typed, source.Origin(origin).URI("")} {
		files, err := s.archives.List(t.Context(), admin, archive.Filter{Prefix: prefix})
		require.NoError(t, err)
		rejected, err := s.archives.Rejected(t.Context(), admin, archive.RejectedFilter{File: prefix})
		require.NoError(t, err)
		assert.Equal(t, []int{1, 1}, []int{len(files), len(rejected)}, prefix)
	}
	s.retract(typed)
	assert.Empty(t, s.records())
}

func TestAFileThatDoesNotReadCannotStopItsRetraction(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one")})
	s.sync()
	testbed.Exec(t, s.db, `update sluice.archive set state = 'retracting', generation = generation + 1, replaces = true`) // its removal is queued
	s.write(sample.Repository{day1: []byte("junk")})
	assert.Len(t, s.problems(s.sync(force)), 1)
	assert.Empty(t, s.records())
	assert.Equal(t, archive.Retracted, s.file(day1).State)
}
