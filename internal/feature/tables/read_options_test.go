package tables_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/cells"
)

func TestEachSheetOfAnImportIsASourceAndWhatIsNotReadIsReported(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	book := newWorkbook(t, []any{"id", "name"}, []any{"a", "stale"}).
		with("March", []any{"id", "name", "Wage"}, []any{"a", "cook", 1, "stray"}).
		with("April", []any{"id", "name"}, []any{"b", "driver"})
	book.SetActiveSheet(1)
	require.NoError(t, errors.Join(book.SetSheetVisible("Sheet1", false), book.SetRowVisible("March", 2, false)))
	content := book.bytes()
	first := s.await(s.importFile("year.xlsx", content))
	assert.Equal(t, []string{"a|cook"}, s.jobs())
	s.await(s.importFile("year.xlsx", content, func(i *archive.Import) { i.Sheet = "april" }))
	s.await(s.archives.Merge(t.Context(), admin, "data://bo@system/"+record.Hash(string(content))+"/sheet/3/", nil))
	assert.Equal(t, []string{"a|cook", "b|driver"}, s.jobs())

	report, err := (&runs.Service{DB: s.db, Engine: s.archives.Engine, Reporters: []runs.Reporter{tables.Reporter(s.db)}}).Report(t.Context(), admin, first.ID)
	require.NoError(t, err)
	files := runs.SectionOf[tables.FilesReport](report)
	assert.Equal(t, []string{"Wage"}, files.IgnoredHeaders)
	assert.Equal(t, []tables.FileWarning{{File: "year.xlsx", Warning: `other sheets hold records, and each needs an import of its own with --sheet: ` +
		`"Sheet1" (hidden), "April"; column D has values but no header, and was not read; 1 hidden row was read with the others`}}, files.Warnings)
}

func TestOptionsStayWithAFileUntilOthersAreGiven(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: zipped(t, map[string][]byte{"job.csv": []byte("id;salary_min;first_publish_datetime\na;15.000;03/04/2025\n")})})
	stored := func() []string {
		return s.lines(`select concat_ws(' ', salary_min, (first_publish_datetime at time zone 'Asia/Shanghai')::date) from job`)
	}
	merge := func(options cells.ReadOptions) {
		s.await(s.archives.Merge(t.Context(), admin, alpha.URI(day1), &archive.Changes{ReadOptions: options}))
	}
	assert.Regexp(t, `salary_min "15.000": .*--decimal.*; first_publish_datetime "03/04/2025": .*--dates`, s.problems(s.sync()))
	merge(cells.ReadOptions{Dates: cells.DayFirst})
	assert.Empty(t, stored())
	merge(cells.ReadOptions{Decimal: cells.Comma})
	assert.Equal(t, []string{"15000.00 2025-04-03"}, stored())
	assert.Zero(t, countsOf(s.sync()).Read, "a sync without options leaves the file as it was read")
	s.sync(func(a *plan.Args) { a.Dates = cells.MonthFirst })
	assert.Equal(t, []string{"15000.00 2025-03-04"}, stored())
}

func TestAnotherSheetOfARetractedFileNeedsAnAdmin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	request := upload(newWorkbook(t, []any{"id", "name"}, []any{"a", "cook"}).with("April", []any{"id", "name"}, []any{"b", "driver"}).bytes(), nil)
	s.await(s.archives.Import(t.Context(), admin, request))
	s.await(s.archives.Retract(t.Context(), admin, "data://bo@"))
	request.Sheet = "April"
	_, err := s.archives.Import(t.Context(), access.Actor{Name: "bo", Role: access.Operator}, request)
	require.ErrorContains(t, err, "only an admin may bring it back")
}

func TestARowDatedFarAheadDoesNotOutrankItsCorrection(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.await(s.importFile("typo.csv", []byte("id,name,publish_datetime\na,wrong,2205-03-01\n")))
	s.await(s.importFile("right.csv", []byte("id,name,publish_datetime\na,right,2025-03-01\n")))
	assert.Equal(t, []string{"a|right"}, s.jobs())
}
