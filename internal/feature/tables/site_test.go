package tables_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const (
	alpha = source.Origin("example.com/alpha/data")

	day1, day2, day3 = "2025/03-01/job.zip", "2025/03-02/job.zip", "2025/03-03/job.zip"
)

var admin = access.Actor{Name: "ada", Role: access.Admin}

// site is Sluice on one machine, with a folder to sync.
type site struct {
	t        testing.TB
	db       *bun.DB
	config   engine.Config
	engine   *engine.Engine
	archives *archive.Service
	plans    *plan.Service
	store    *resource.Store
	dir      string
}

func newSite(t *testing.T) *site {
	return wire(t, engine.Config{DB: testbed.DB(t), Redis: testbed.Redis(t), Log: slog.New(slog.DiscardHandler)}, nil)
}

// wire gives the engine no redactor, so that a secret that got into a message would show.
func wire(t testing.TB, config engine.Config, wrapMerge func(worker.Handler) worker.Handler) *site {
	config.Lease, config.Concurrency = 15*time.Second, 4
	s := &site{t: t, db: config.DB, config: config, engine: engine.New(config), dir: t.TempDir()}
	s.archives = &archive.Service{
		DB: s.db, Engine: s.engine, Sources: &source.Opener{Limiter: &limit.Limiter{DB: config.DB, Redis: config.Redis}, CacheDir: t.TempDir()},
	}
	s.store = resource.NewStore(resource.Config{DB: s.db, Engine: s.engine}, plan.Kind(), limit.Kind())
	s.plans = &plan.Service{DB: s.db, Engine: s.engine, Sources: s.archives.Sources, Archives: s.archives, Resources: s.store}
	all := tables.Handlers(s.archives, s.plans)
	for i, handler := range all {
		if wrapMerge != nil && strings.HasSuffix(handler.Type(), "_MERGE") {
			all[i] = wrapMerge(handler)
		}
	}
	require.NoError(t, s.engine.HandleBuiltin(all...))
	return s
}

func (s *site) write(files sample.Repository) {
	s.t.Helper()
	require.NoError(s.t, files.Write(s.dir))
}

// await does the work of a run that has just been started, and checks all the counts.
func (s *site) await(run *models.Run, err error) *models.Run {
	s.t.Helper()
	require.NoError(s.t, err)
	run, err = s.work(run)
	require.NoError(s.t, err)
	s.requireBalance()
	return run
}

func (s *site) work(run *models.Run) (*models.Run, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), testbed.Patience)
	defer cancel()
	awaiter := s.engine.NewAwaiter(ctx)
	defer awaiter.Close()
	return awaiter.Await(ctx, run.ID, func(*models.Run) {})
}

func (s *site) requireBalance() {
	s.t.Helper()
	require.Empty(s.t, s.lines(`
		select counters::text from (
			select counters from sluice.task union all select counters from sluice.run union all select to_jsonb(archive) from sluice.archive) counts,
			jsonb_to_record(counters) as b (read int, inserted int, updated int, unchanged int, duplicate int, rejected int)
		where read is distinct from inserted + updated + unchanged + duplicate + rejected or unchanged < 0`))
}

func (s *site) args(changes ...func(*plan.Args)) plan.Args {
	args := plan.Args{Source: source.Spec{Location: s.dir}, Origin: alpha, Options: archive.DefaultOptions()}
	for _, change := range changes {
		change(&args)
	}
	return args
}

func (s *site) sync(changes ...func(*plan.Args)) *models.Run {
	s.t.Helper()
	return s.await(s.plans.Sync(s.t.Context(), admin, s.args(changes...)))
}

func pageSize(n int) func(*plan.Args) { return func(a *plan.Args) { a.PageSize = n } }

func force(a *plan.Args) { a.Force = true }

func (s *site) apply(spec string) error {
	_, err := s.store.Apply(s.t.Context(), admin,
		resource.File{Name: "plan.yaml", Dir: s.dir, Content: []byte("kind: Plan\nname: alpha\nspec: " + spec)})
	return err
}

func (s *site) runPlan(options resource.RunOptions) *models.Run {
	s.t.Helper()
	return s.await(s.store.Run(s.t.Context(), admin, "plan/alpha", options))
}

// lines returns the sorted rows of a query of one column.
func (s *site) lines(query string, args ...any) []string {
	s.t.Helper()
	return testbed.Value[[]string](s.t, s.db, `select line from (`+query+`) lines (line) order by line collate "C"`, args...)
}

func (s *site) jobs() []string { return s.lines(`select concat_ws('|', id, name) from job`) }

func (s *site) downloads(run *models.Run) []string {
	return s.lines(`select summary from sluice.task where run_id = ? and type like '%\_DATA\_DOWNLOAD'`, run.ID)
}

// problems are the summaries and errors of a run's tasks that were not ok.
func (s *site) problems(run *models.Run) []string {
	return s.lines(`select summary || ': ' || error_reason from sluice.task where run_id = ? and outcome <> 'ok'`, run.ID)
}

// records is all that the main and source tables hold, less when it was written.
func (s *site) records() []string {
	var all []string
	for _, table := range recordTables() {
		all = append(all, s.lines(`select ?0 || (to_jsonb(r) - 'create_datetime' - 'update_datetime')::text from ?1 r`, table, bun.Ident(table))...)
	}
	return all
}

func recordTables() []string {
	var tables []string
	for _, kind := range record.Types() {
		tables = append(tables, kind.Name, kind.SourceTable())
	}
	return append(tables, "tag")
}

// forget empties the database of records and files, which is quicker than making another.
func (s *site) forget() {
	tables := append(recordTables(), "sluice.archive_page", "sluice.rejected_row", "sluice.archive", "sluice.source_detail",
		"sluice.retraction", "sluice.file", "sluice.task_attempt", "sluice.task", "sluice.run")
	testbed.Exec(s.t, s.db, "delete from "+strings.Join(tables, "; delete from "))
}

func countsOf(run *models.Run) archive.Counts {
	c := run.Counters
	return archive.Counts{
		Read: c["read"], Inserted: c["inserted"], Updated: c["updated"], Unchanged: c["unchanged"], Duplicate: c["duplicate"], Rejected: c["rejected"],
	}
}

func zipOf(t testing.TB, kind *record.Type, rows ...sample.Row) []byte {
	t.Helper()
	content, err := sample.Archive(kind, rows...)
	require.NoError(t, err)
	return content
}

// jobZip takes rows written id|name|salary|date, of which the last two may be left out.
func jobZip(t testing.TB, lines ...string) []byte {
	t.Helper()
	rows := make([]sample.Row, len(lines))
	for i, line := range lines {
		cells := strings.Split(line+"||", "|")
		rows[i] = sample.Row{"job_id": cells[0], "name": cells[1], "salary_min": cells[2], "publish_datetime": cells[3]}
	}
	return zipOf(t, record.Job, rows...)
}

// generated is days of all four types, from 2025-03-01 on.
func generated(t testing.TB, seed uint64, days int) sample.Repository {
	t.Helper()
	files, err := sample.Generate(sample.Shape{Seed: seed, First: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), Days: days, Jobs: 100})
	require.NoError(t, err)
	return files
}
