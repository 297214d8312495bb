package tables_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/models"
)

// check runs a property on one site, which is emptied for each case.
func check(t *testing.T, property func(*rapid.T, *site)) {
	shared := newSite(t)
	rapid.Check(t, func(rt *rapid.T) {
		s := *shared
		s.t = failsCase{t, rt}
		s.forget()
		property(rt, &s)
	})
}

// failsCase sends failures to rapid, which can then shrink the case.
type failsCase struct {
	testing.TB
	rt *rapid.T
}

func (f failsCase) Errorf(format string, args ...any) { f.rt.Errorf(format, args...) }
func (f failsCase) FailNow()                          { f.rt.FailNow() }

// rowsOf draws from few values, so that keys are shared and ranks tie. A blank key is rejected.
func rowsOf(kind *record.Type) *rapid.Generator[[]sample.Row] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) sample.Row {
		one := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "cell") }
		row := sample.Row{"publish_datetime": one("", "2025-03-01", "2025-03-02")}
		switch kind {
		case record.Job:
			row["name"], row["company_name"], row["is_full_company_name"] = one("p", "q", ""), one("A", "B", ""), one("0", "1", "")
			row["first_scan_datetime"] = one("2024-06-01", "2024-05-01", "1970-01-01", "")
		case record.Company:
			row["status"], row["source_refresh_datetime"] = one("p", "q", ""), one("", "2025-01-01", "2025-01-02")
		default:
			row["tags"] = strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", "z", "w", ""}), 0, 3).Draw(t, "tags"), ",")
		}
		row[kind.Columns[0].Name] = one("a(1)", "b", "c", "d", "")
		if kind.Key == "company_id" && row[kind.Columns[0].Name] == "a(1)" {
			row[kind.Columns[0].Name] = one("a(1)", "a（1）")
		}
		return row
	}), 0, 6)
}

// start begins a sync of some files of one origin.
func (s *site) start(size int, files ...drawn) (*models.Run, error) {
	s.dir = s.t.TempDir()
	for _, f := range files {
		s.write(sample.Repository{f.path(): zipOf(s.t, f.kind, f.rows...)})
	}
	return s.plans.Sync(s.t.Context(), admin, s.args(pageSize(size), force, func(a *plan.Args) { a.Origin = files[0].origin }))
}

func (s *site) requireModel(files []drawn) {
	s.t.Helper()
	require.Empty(s.t, s.lines(`select concat_ws(': ', result, error) from sluice.task_attempt where result <> ?`, models.AttemptFinished),
		"a deadlock would fail an attempt")
	require.Equal(s.t, strings.Join(model(files), "\n"), strings.Join(s.mainTables(), "\n"))
}

func TestSlowOrderPagingAndRepeatsDoNotChangeTheMainTables(t *testing.T) {
	t.Parallel()
	check(t, func(t *rapid.T, s *site) {
		// A folder is a day of one origin, with a file of each type. The first two are one contributor's.
		var folders [][]drawn
		for _, origin := range []source.Origin{alpha, "example.org/alpha/more", "example.com/beta/data"} {
			day, folder := rapid.SampledFrom([]string{"2025-03-01", "2025-03-02"}).Draw(t, "day"), []drawn{}
			for _, kind := range record.Types() {
				folder = append(folder, drawn{origin, day, kind, rowsOf(kind).Draw(t, "rows")})
			}
			folders = append(folders, folder)
		}
		repeats := rapid.SliceOfN(rapid.IntRange(0, len(folders)-1), 1, 2).Draw(t, "repeats")
		for _, i := range rapid.Permutation(append(repeats, 0, 1, 2)).Draw(t, "order") {
			s.await(s.start(rapid.IntRange(1, 6).Draw(t, "page size"), folders[i]...))
		}
		s.requireModel(slices.Concat(folders...))
	})
}

func TestSlowPagesWithSharedKeysMergeAtOnce(t *testing.T) {
	t.Parallel()
	check(t, func(t *rapid.T, s *site) {
		// Both kinds of list go together, since they share the table tag.
		kinds := rapid.SampledFrom([][]*record.Type{{record.Job}, {record.JobTag, record.CompanyTag}, {record.Company}}).Draw(t, "types")
		origins := []source.Origin{alpha, "example.org/alpha/more", "example.com/beta/data", "example.com/gamma/data"}
		// In the second round, the first round's files are replaced beside new ones.
		for _, round := range [][]source.Origin{origins[1:], origins} {
			var (
				files []drawn
				runs  []*models.Run
				group errgroup.Group
			)
			for _, origin := range round {
				for _, kind := range kinds {
					files = append(files, drawn{origin, "2025-03-01", kind, rowsOf(kind).Draw(t, "rows")})
				}
				run, err := s.start(rapid.IntRange(1, 3).Draw(t, "page size"), files[len(files)-len(kinds):]...)
				require.NoError(t, err)
				runs = append(runs, run)
			}
			for _, run := range runs {
				group.Go(func() error { _, err := s.work(run); return err })
			}
			require.NoError(t, group.Wait())
			s.requireBalance()
			s.requireModel(files)
		}
	})
}
