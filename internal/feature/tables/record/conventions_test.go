package record_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// firstValue reads a file of one column, and returns its first value as it is stored, or why that is rejected.
func firstValue(t *testing.T, db database, options cells.ReadOptions, delimiter, column string, values []string) string {
	file := "job_id" + delimiter + column + delimiter + "first_scan_datetime" + delimiter + "salary_max\n"
	for _, value := range values { // the other columns say month first and point, which must not count
		file += "j" + delimiter + `"` + value + `"` + delimiter + "12/30/2020" + delimiter + "1.5\n"
	}
	rows, err := sheet.Open(strings.NewReader(file), sheet.Options{IsHeader: record.IsHeader})
	require.NoError(t, err)
	defer rows.Close()
	header, _, err := rows.Header()
	require.NoError(t, err)
	layout, err := record.Job.Layout(header)
	require.NoError(t, err)
	first, err := rows.Next()
	require.NotErrorIs(t, err, io.EOF)
	p := layout.Parser(uri, options.Conventions(rows, time.UTC), folderDate)
	if _, rejected := p.Parse(first); rejected != nil {
		return rejected.Reason + " → " + rejected.Cells[column]
	}
	return db.store(t, p, first, column)[0]
}

func TestAColumnsValuesSettleItsDateOrder(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	for _, test := range []struct {
		values string
		given  cells.DateOrder
		want   string
	}{
		{"05.12.2025", "", "^2025-12-05"},
		{"05.12.2025", cells.MonthFirst, "^2025-12-05"},
		{"05/12/2025 " + strings.Repeat("01/02/2025 ", 100) + "30/12/2025", "", "^2025-12-05"},
		{"05-12-2025 12-30-2025", "", "^2025-05-12"},
		{"05/12/2025 12/30/2025", cells.DayFirst, "^2025-05-12"},
		{"05/12/2025", cells.DayFirst, "^2025-12-05"},
		{"05/12/2025", cells.MonthFirst, "^2025-05-12"},
		{"05/12/2025", "", "give --dates dmy or --dates mdy.* → #MEND 05/12/2025$"},
		{"05/12/2025 30.12.2025 31/02/2025 2025/12/30", "", "^ambiguous"},
		{"05/12/2025 30/12/2025 12/30/2025", "", "^ambiguous"},
		{"05/12/2025 30/12/2025 12/30/2025", cells.MonthFirst, "^2025-05-12"},
	} {
		assert.Regexp(t, test.want, firstValue(t, db, cells.ReadOptions{Dates: test.given}, ",", "publish_datetime", strings.Fields(test.values)), test)
	}
}

func TestAColumnsValuesSettleItsDecimalMark(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	for _, test := range []struct {
		delimiter, values string
		given             cells.DecimalMark
		want              string
	}{
		{";", "15.000 20.000 12,5", "", "^15000.00$"},
		{";", "15,000 1.234.567", "", "^15.00$"},
		{";", "15,000 0.125", "", "^15000.00$"},
		{",", "15.000 1.234,50", "", "^15000.00$"},
		{",", "15,000 12,5", cells.Point, "^15.00$"},
		{"\t", "12,5", "", "^12.50$"},
		{",", "15.000", cells.Comma, "^15000.00$"},
		{";", "15.000", cells.Point, "^15.00$"},
		{",", "15,000", "", "^15000.00$"},
		{",", "15.000", "", `give --decimal "\." or --decimal ",", or write 15000 or 15.0000 → #MEND 15.000$`},
		{"\t", "15,000", "", "^ambiguous"},
		{",", "15,000 12,5 12.5", "", "^ambiguous"},
		{",", "15,000 20,000 18,00", "", "^ambiguous"},
		{",", "18,00 15,000 20,000", "", "may lack a digit"},
		{"\t", "15,000 20,000 1,8000", cells.Point, "^15000.00$"},
		{",", "15,000 20,000 18,00", cells.Comma, "^15.00$"},
		{",", "15,000 20,000 18,00 18,5", "", "^15.00$"},
		{",", "15,000 18,00", "", "^15.00$"},
		{";", "15,000 20,000 18,00", "", "^15.00$"},
		{"\t", "¥15,000", "", "^15000.00$"},
		{"\t", "20,000 ￥15,000", "", "^20000.00$"},
		{",", "1.500 2.25", "", "^1.50$"},
		{",", "15,00 1,234.50", "", "others in its column have a point.* → #MEND 15,00$"},
	} {
		assert.Regexp(t, test.want, firstValue(t, db, cells.ReadOptions{Decimal: test.given}, test.delimiter, "salary_min", strings.Fields(test.values)), test)
	}
}

func TestADateOfRankMayNotLieFarAhead(t *testing.T) {
	t.Parallel()
	meant := cells.Conventions{Zone: time.UTC, Now: folderDate}
	p := parser(t, record.Company, meant, "name", "start_date", "source_refresh_datetime", "Publish Datetime")
	_, rejected := p.Parse(row("Quay", "2205-03-01", "2025-03-02", "2025-03-02"))
	assert.Nil(t, rejected)
	_, rejected = p.Parse(row("Quay", "", "2205-03-01", "2025-04-01"))
	require.NotNil(t, rejected)
	assert.Regexp(t, `^row 7, source_refresh_datetime "2205-03-01": it is more than 7 days ahead.*; Publish Datetime \(publish_datetime\) "2025-04-01": it is more`,
		record.DescribeRejection(rejected))

	meant.Now = folderDate.AddDate(-1, 0, 0)
	_, rejected = parser(t, record.Job, meant, "job_id", "name").Parse(row("j", "cook"))
	require.NotNil(t, rejected)
	assert.Contains(t, rejected.Reason, "its folder's is more than 7 days ahead")
}
