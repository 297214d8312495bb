package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
)

func delimitedBy(t require.TestingT, delimiter byte) cells.Conventions {
	meant := shanghai(t)
	meant.Delimiter = delimiter
	return meant
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	for _, test := range []struct {
		delimiter    byte
		column, want string
		values       []string
	}{
		{',', "first_publish_datetime", "2025-03-01 01:05:00+00", []string{
			"2025/3/1 9:05", "2025/03/01 09:05:00", "2025.3.1  9:05", "2025-3-1 9:05 AM", "2025年3月1日 9时05分", "2025年3月1日9:05", "２０２５／３／１　９：０５",
			"2025/3/1 上午9:05", "1 Mar 2025 9:05", "01-Mar-2025 09:05", "March 1, 2025 9:05\u202fAM", "Sat, 01 Mar 2025 01:05:00 GMT",
			"2025-03-01 09:05:00+08", "2025-03-01 09:05:00 +0800", "2025-03-01 01:05:00 UTC", "20250301 09:05",
		}},
		{',', "first_publish_datetime", "2025-03-01 16:00:00+00", []string{"2025年3月2日", "2025 年 3 月 2 日", "2025/3/2", "02.03.2025", "20250302", "2025/3/2 12:00 AM"}},
		{',', "first_publish_datetime", "2025-03-13 04:30:00+00", []string{"13/03/2025 12:30", "3/13/2025 12:30 PM", "13.3.2025, 12:30", "13. 3. 2025 12:30", "2025/3/13 下午12:30"}},
		{',', "first_publish_datetime", "2025-03-03 13:00:00+00", []string{"03/03/2025 9:00 pm"}},
		{',', "salary_min", "15000.00", []string{"15,000", "15,000.00", "15 000", "15\u00a0000", "15'000", "15.000,00", "¥15,000", "￥ 15000", "１５０００", "1.5E+04"}},
		{',', "salary_min", "-1234567.00", []string{"-1,234,567", "−1.234.567"}},
		{',', "salary_min", "15.00", []string{"15.000"}},
		{';', "salary_min", "15000.50", []string{"15000,5", "15.000,50", "15 000,5", "15,000.50", "15000.5"}},
		{';', "longitude", "116.3970000000000", []string{"116,397", "116.397", "116,3970"}},
		{',', "year", "1000", []string{"1,000"}},
		{',', "is_full_company_name", "true", []string{"Yes", "Y"}},
	} {
		p := parser(t, record.Job, delimitedBy(t, test.delimiter), "job_id", test.column)
		for _, value := range test.values {
			assert.Equal(t, []string{test.want}, db.store(t, p, row("j", value), test.column), "%s %q", test.column, value)
		}
	}
}

func TestWhatIsAmbiguousIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		delimiter   byte
		column, why string
		values      []string
	}{
		{',', "publish_datetime", "ambiguous: write it as 2025-03-04 or 2025-04-03", []string{"03/04/2025", "3-4-2025 9:05"}},
		{',', "publish_datetime", "one with dots has its day first", []string{"12.30.2025"}},
		{',', "publish_datetime", "its year has two digits", []string{"25/3/1", "3/13/25 9:05", "1-Mar-25"}},
		{',', "publish_datetime", "not a date", []string{"13/13/2025", "2025/2/30", "1 Mai 2025", "2025/3/1 13:00 AM", "2025/3/112", "2025/3/1 9"}},
		{'\t', "salary_min", "a decimal comma", []string{"12,5", "0,125"}},
		{',', "salary_min", "has rounded this number", []string{"1.23457E+11"}},
	} {
		p := parser(t, record.Job, delimitedBy(t, test.delimiter), "job_id", test.column)
		for _, value := range test.values {
			if _, rejected := p.Parse(row("j", value)); assert.NotNil(t, rejected, value) {
				assert.Contains(t, rejected.Reason, test.why, value)
			}
		}
	}
}

func TestAnIDThatASpreadsheetRoundedIsRefused(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		delimiter  byte
		kind       sheet.Kind
		value, key string
	}{
		{0, sheet.Number, "1.2345678901234568E+17", ""},
		{0, sheet.Number, "123456789012345000", ""},
		{',', sheet.Text, "1.23457E+17", ""},
		{',', sheet.Text, "1.2345678901234568E17", ""},
		{',', sheet.Text, "123456789012345000", ""},
		{0, sheet.Text, "123456789012345000", "123456789012345000"},
		{',', sheet.Text, "123456789012345678", "123456789012345678"},
		{',', sheet.Text, "1e17", "1e17"},
		{0, sheet.Number, "1.23456789012345E+14", "123456789012345"},
		{0, sheet.Number, "42.0", "42"},
	} {
		r := row(test.value, "x")
		r.Cells[0].Kind = test.kind
		parsed, rejected := parser(t, record.Job, delimitedBy(t, test.delimiter), "job_id", "name").Parse(r)
		assert.Equal(t, test.key, parsed.Key)
		if test.key == "" && assert.NotNil(t, rejected, test.value) {
			assert.Contains(t, rejected.Reason, "has rounded this id")
		}
	}
}

func TestHeadersAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	p := parser(t, record.Job, shanghai(t), "Job ID", "*职 位：", "\u200bSALARY-MIN", "最高\n薪资")
	assert.Equal(t, []string{"(j,Go,1.00,2.00)"}, newDatabase(t).store(t, p, row("j", "Go", "1", "2"), "job_id, name, salary_min, salary_max"))
	assert.False(t, record.IsHeader([]byte("* :")))
}

func TestARejectedRowIsKeptSoThatItMeansTheSameInAnotherFile(t *testing.T) {
	t.Parallel()
	meant := delimitedBy(t, ';')
	meant.Date1904 = true
	_, rejected := parser(t, record.Job, meant, "job_id", "year", "salary_min", "salary_max", "publish_datetime").Parse(row("j", "x", "1.000,5", "1,234", "44255.5"))
	require.NotNil(t, rejected)
	assert.Equal(t, map[string]string{
		"job_id": "j", "year": "x", "salary_min": "1000.5", "salary_max": "1234", "publish_datetime": "2025-03-01T04:00:00Z",
	}, rejected.Cells)
}

// FuzzCells checks that whatever a row holds, it is either stored or rejected with a reason.
func FuzzCells(f *testing.F) {
	for _, seed := range []string{"2025年3月2日 下午3时05分", "03/04/2025", "1.234,50", "45717.5", "1.23457E+17", "a, b", "Mar 1, 2025 9:05 PM +08"} {
		f.Add(seed, uint8(0), byte(';'))
	}
	meant := shanghai(f)
	f.Fuzz(func(t *testing.T, value string, kind uint8, delimiter byte) {
		record.IsHeader([]byte(value))
		meant.Delimiter = delimiter
		for of, columns := range map[*record.Type][]string{
			record.Job: {"name", "year", "longitude", "salary_min", "is_full_company_name", "publish_datetime"}, record.JobTag: {"tags"},
		} {
			for _, column := range columns {
				r := row("j", value)
				r.Cells[len(r.Cells)-1].Kind = sheet.Kind(kind % 5)
				p := parser(t, of, meant, "job_id", column)
				if _, err := p.IsRepeatedHeader(row(value, column)); err != nil {
					require.ErrorContains(t, err, "another header")
				}
				if parsed, rejected := p.Parse(r); rejected == nil {
					require.NotEmpty(t, parsed.Tuples)
				} else {
					require.Contains(t, record.DescribeRejection(rejected), rejected.Reason)
				}
			}
		}
	})
}
