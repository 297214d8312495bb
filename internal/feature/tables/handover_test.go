package tables_test

import (
	"cmp"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

func TestAPageThatWasNotHandedOverMergesAlike(t *testing.T) {
	t.Parallel()
	handed, base := newSite(t), newSite(t)
	unhanded := wire(t, base.config, func(merge worker.Handler) worker.Handler {
		return worker.Type[archive.Page](merge.Type()).Handler(func(ctx context.Context, task worker.Task, page archive.Page) error {
			if assert.True(t, page.Whole); task.Attempt() == 1 {
				return worker.Snooze(0)
			}
			return merge.Handle(ctx, task)
		})
	})
	for _, step := range []struct {
		rows, jobs []string
		counts     archive.Counts
	}{
		{
			[]string{"a|newer||2025-02-02 08:00:00", "a|older||2025-02-01 08:00:00", "b|first", "b|last", "x|bad|lots", "c|gone", "|no key"},
			[]string{"a|newer", "b|last", "c|gone"},
			archive.Counts{Read: 7, Inserted: 3, Duplicate: 2, Rejected: 2},
		},
		{
			[]string{"y|bad|lots", "a|changed", "b|last", "d|first", "d|new"},
			[]string{"a|changed", "b|last", "d|new"},
			archive.Counts{Read: 5, Inserted: 1, Updated: 1, Unchanged: 1, Duplicate: 1, Rejected: 1},
		},
	} {
		var problems [][]string
		for _, s := range []*site{handed, unhanded} {
			s.write(sample.Repository{day1: jobZip(t, step.rows...)})
			run := s.sync()
			assert.Equal(t, step.counts, countsOf(run))
			assert.Equal(t, step.jobs, s.jobs())
			assert.Len(t, s.lines(`select uri from sluice.rejected_row`), int(step.counts.Rejected))
			assert.Equal(t, archive.Merged, s.file(day1).State)
			problems = append(problems, s.problems(run))
		}
		assert.Equal(t, problems[0], problems[1])
		assert.Equal(t, handed.records(), unhanded.records())
	}
}

// siteThatChanges runs a statement between a file's download and the merge of its page, which then reads the file again.
func siteThatChanges(t *testing.T, statement string) *site {
	base := newSite(t)
	return wire(t, base.config, func(merge worker.Handler) worker.Handler {
		return worker.Type[archive.Page](merge.Type()).Handler(func(ctx context.Context, task worker.Task, _ archive.Page) error {
			if task.Attempt() > 1 {
				return merge.Handle(ctx, task)
			}
			_, err := base.db.ExecContext(ctx, statement)
			return cmp.Or(err, worker.Snooze(0))
		})
	})
}

func TestAPageWhoseBytesAreGoneIsNotRetried(t *testing.T) {
	t.Parallel()
	s := siteThatChanges(t, `update sluice.file set content = null, is_delete = true`)
	s.write(sample.Repository{day1: jobZip(t, "a|one")})
	problems := s.problems(s.sync())
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0], "sync it with --force")
	assert.Equal(t, 2, testbed.Value[int](t, s.db, `select max(attempts) from sluice.task`))
}

// A page that waits across an upgrade is read by other rules than its download was. Here the file's options change instead.
func TestAPageThatIsReadAgainListsTheRowsThatItRejects(t *testing.T) {
	t.Parallel()
	s := siteThatChanges(t, `update sluice.archive set dates = 'dmy', decimal_mark = ''`)
	s.write(sample.Repository{day1: jobZip(t, "x|bad|lots", "a|dated||01/02/2025", "b|paid|15.000")})
	run := s.sync(func(a *plan.Args) { a.Decimal = cells.Point })
	assert.Equal(t, archive.Counts{Read: 3, Inserted: 1, Rejected: 2}, countsOf(run))
	assert.Equal(t, []string{"a|dated"}, s.jobs())
	assert.ElementsMatch(t, []string{"x", "b"}, s.lines(`select cells ->> 'job_id' from sluice.rejected_row`))
}
