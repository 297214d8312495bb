package scheduler_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
	"github.com/sluice/sluice/scheduler/calendar"
)

// springFestival is that of 2026: nine days off, made up for on the Saturdays before and after.
const springFestival = `{"$schema": "x", "year": 2026, "papers": ["x"], "days": [
	{"name": "春节", "date": "2026-02-14", "isOffDay": false}, {"name": "春节", "date": "2026-02-15", "isOffDay": true},
	{"name": "春节", "date": "2026-02-16", "isOffDay": true}, {"name": "春节", "date": "2026-02-17", "isOffDay": true},
	{"name": "春节", "date": "2026-02-18", "isOffDay": true}, {"name": "春节", "date": "2026-02-19", "isOffDay": true},
	{"name": "春节", "date": "2026-02-20", "isOffDay": true}, {"name": "春节", "date": "2026-02-21", "isOffDay": true},
	{"name": "春节", "date": "2026-02-22", "isOffDay": true}, {"name": "春节", "date": "2026-02-23", "isOffDay": true},
	{"name": "春节", "date": "2026-02-28", "isOffDay": false}]}`

func (b *bed) importDays(name, file, content string) ([]string, error) {
	_, err := (&calendar.Service{Resources: b.Resources}).Import(b.t.Context(), admin, name, calendar.File{Name: file, Content: []byte(content)})
	return testbed.Value[[]string](b.t, b.db, `
		select concat_ws(' ', day ->> 'date', day ->> 'isOffDay') from sluice.resource, jsonb_array_elements(spec -> 'days') day where name = ?`, name), err
}

func TestDatesImportAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	book := excelize.NewFile()
	for cell, row := range map[string][]any{
		"A1": {"Holidays"}, "A2": {"日期", "是否休息", "备注"},
		"A3": {time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC), true, "x"}, "A4": {"2026年10月10日", "否"},
	} {
		require.NoError(t, book.SetSheetRow("Sheet1", cell, &row))
	}
	workbook, err := book.WriteToBuffer()
	require.NoError(t, err)
	const year = `{"year": 2026, "days": [{"date": "2026-10-10", "isOffDay": false}, {"date": "2026-10-01", "isOffDay": true}]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(year)
	require.NoError(t, err)
	for file, content := range map[string]string{
		"a.xlsx": workbook.String(), "b.json": "\ufeff" + year, "c.json": utf16, "d": year,
		"e.csv": "\ufeffName;Is Off Day;Date\r\nx;TRUE;2026/10/1\r\n\r\ny;FALSE;2026/10/10\r\n",
	} {
		days, err := b.importDays(file, file, content)
		require.NoError(t, err, file)
		assert.Equal(t, []string{"2026-10-01 true", "2026-10-10 false"}, days, file)
	}
	days, err := b.importDays("d", "bare.txt", "2026-10-10\n2026-12-25")
	require.NoError(t, err)
	assert.Equal(t, []string{"2026-10-01 true", "2026-10-10 true", "2026-12-25 true"}, days, "a bare list is of days off, and amends what is there")
}

func TestAFileOfDatesThatIsUnclearIsRefused(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	for content, why := range map[string]string{
		"date,type\n2026-10-10,work\n":                "need the headers date and isOffDay",
		"2026-10-10,false\n":                          "need the headers date and isOffDay",
		"date\n2026-10-01\n03/04/2026\n":              "row 3:",
		"date,isOffDay\n2026-10-01,maybe\n":           `row 2: "maybe" is not true or false`,
		"date,isOffDay\n2026-10-01,1\n2026-10-01,0\n": "row 3: 2026-10-01 is listed both",
		"date,isOffDay\n":                             "no dates",
		"":                                            "empty",
		`{"year": 2026}`:                              `it has no "days"`,
		`{"year": 2026, "days": [{"date": "2026-10-1"}]}`: "is not a date",
	} {
		days, err := b.importDays("c", "f", content)
		require.ErrorContains(t, err, why, content)
		assert.Empty(t, days)
	}
}

func TestAYearThatIsNotPublishedIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	result := s.Run(0, "calendar", "import", "cn", s.File("2026.json", springFestival), s.File("2099.json", `{"year": 2099, "papers": [], "days": []}`))
	assert.Contains(t, result.Stdout, "9 days off, 2 working days")
	assert.Contains(t, result.Stderr, "2099.json has no days")
	const warning = "calendar/cn has no entries for 20"
	assert.Contains(t, s.Apply(0, marker("s", "schedule: {every: 1d, calendar: cn}")).Stderr, warning)
	assert.Contains(t, s.Run(0, "next", "marker/s", "--from", "2099-01-01").Stderr, warning+"99")
	assert.NotContains(t, s.Run(0, "next", "marker/s", "--from", "2026-01-01").Stderr, warning)
	assert.Contains(t, s.Start("doctor").Wait().Stdout, warning)
}

func TestImportsAtTheSameTimeLoseNoDay(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	var imports sync.WaitGroup
	for _, date := range []string{"2025-10-01", "2026-10-01", "2027-10-01", "2028-10-01"} {
		imports.Go(func() {
			_, err := (&calendar.Service{Resources: b.Resources}).Import(t.Context(), admin, "cn", calendar.File{Name: "days.csv", Content: []byte("date\n" + date)})
			assert.NoError(t, err)
		})
	}
	imports.Wait()
	assert.Equal(t, 4, testbed.Value[int](t, b.db, `select jsonb_array_length(spec -> 'days') from sluice.resource`))
}

func TestApplyingACalendarKeepsItsImportedDays(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	apply := func(days string) testbed.Result {
		return s.Apply(0, marktest.Document("Calendar", "cn", "days: ["+days+"]"))
	}
	stored := func() []string {
		return s.Texts(`select concat_ws(' ', substr(day ->> 'date', 6), day ->> 'isOffDay') from sluice.resource, jsonb_array_elements(spec -> 'days') day`)
	}
	const file = `{date: 2026-12-25, isOffDay: true}, {date: 2026-10-10, isOffDay: true}`
	apply(file)
	s.Run(0, "calendar", "import", "CN", s.File("days.csv", "date,isOffDay\n2026-10-01,true\n2026-10-10,false"))
	imported := []string{"10-01 true", "10-10 false", "12-25 true"}
	again := apply(file)
	assert.Contains(t, again.Stdout, "unchanged")
	assert.Contains(t, again.Stderr, "it keeps 2 imported days")
	assert.Equal(t, imported, stored())

	s.Apply(0, s.Run(0, "get", "calendar/cn").Stdout)
	apply(file)
	assert.Equal(t, imported, stored(), "also after what get prints has been applied")

	s.Run(0, "restore", "calendar/cn", "1")
	apply(file)
	assert.Equal(t, []string{"12-25 true", "10-10 true"}, stored(), "an earlier version undoes the import")
	s.Run(0, "restore", "calendar/cn", "2")

	apply(`{date: 2026-10-01, isOffDay: false}`)
	assert.Equal(t, []string{"10-01 false", "10-10 false"}, stored(), "the file drops its own days, and overrules an imported one")

	s.Upgrade()
	assert.Contains(t, apply(`{date: 2026-10-01, isOffDay: false}`).Stderr, "once with that day and then without it")
	apply("")
	assert.Equal(t, []string{"10-10 false"}, stored(), "an older day counts as imported until a file lists it")
}
