package record_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/tables/record"
)

func TestValuesAreStored(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	for column, values := range map[string]map[string]string{
		"name":        {"": "NULL", "-": "-", "007": "007", "a\ufffe\r\n\\N": "a\ufffe\r\n\\N", strings.Repeat("😀", 255): strings.Repeat("😀", 255)},
		"description": {strings.Repeat("长", 9000): strings.Repeat("长", 9000)},
		"is_full_company_name": {
			"": "NULL", "-": "NULL", "1": "true", "1.0": "true", "TRUE": "true", "是": "true", "0": "false", "False": "false", "否": "false",
		},
		"year": {
			"": "NULL", "-": "NULL", "0": "0", "+3": "3", "2.5": "3", "-2.5": "-3", "0.49999999999999999999": "0", "1E2": "100",
			"32767.4": "32767", "-32768": "-32768",
		},
		"salary_min": {
			"": "NULL", "-": "NULL", "0": "0.00", "-0.004": "0.00", "1.005": "1.01", "-1.005": "-1.01", "2.675": "2.68", ".5": "0.50",
			"5.": "5.00", "1.2e4": "12000.00", "9999999999.994": "9999999999.99", "4.9E-324": "0.00",
		},
		"longitude": {"116.39712345678905": "116.3971234567891", "5E-14": "0.0000000000001", "-100": "-100.0000000000000"},
		"first_publish_datetime": {
			"": "NULL", "-": "NULL",
			"2025-03-01":                "2025-02-28 16:00:00+00",
			"2025-03-01 09:05":          "2025-03-01 01:05:00+00",
			"2025-03-01 09:05:07":       "2025-03-01 01:05:07+00",
			"2025-03-01T09:05:07.25":    "2025-03-01 01:05:07.25+00",
			"2025-03-01T09:05:07.123Z":  "2025-03-01 09:05:07.123+00",
			"2025-03-01t09:05:07z":      "2025-03-01 09:05:07+00",
			"2025-03-01 09:05:07-05:30": "2025-03-01 14:35:07+00",
			"1970-01-01 08:00:00":       "1970-01-01 00:00:00+00",
			"1985-07-01":                "1985-06-30 16:00:00+00",
			"1986-07-01":                "1986-06-30 15:00:00+00", // summer time
			"1991-07-01":                "1991-06-30 15:00:00+00",
			"1992-07-01":                "1992-06-30 16:00:00+00",
			"9999-12-31 23:59:59":       "9999-12-31 15:59:59+00",
			"45717":                     "2025-02-28 16:00:00+00",
			"45717.378553240735":        "2025-03-01 01:05:07+00", // a hair under the second
			"4.571799999999E4":          "2025-03-01 16:00:00+00",
			"401404":                    "2998-12-31 16:00:00+00",
			"32325":                     "1988-06-30 15:00:00+00",
			"-1":                        "1899-12-28 15:54:17+00", // local mean time
		},
		"publish_datetime": {"": "2025-02-28 16:00:00+00", "-": "2025-02-28 16:00:00+00", "2024-01-01": "2023-12-31 16:00:00+00"},
	} {
		p := parser(t, record.Job, shanghai(t), "job_id", column)
		for value, want := range values {
			assert.Equal(t, []string{want}, db.store(t, p, row("j", value), column), "%s %q", column, value)
		}
	}
}

func TestTheDateSystemMovesOnlySerials(t *testing.T) {
	t.Parallel()
	db, dates := newDatabase(t), shanghai(t)
	dates.Date1904 = true
	p := parser(t, record.Job, dates, "job_id", "publish_datetime")
	for _, value := range []string{"44255.5", "2025-03-01 12:00:00"} {
		assert.Equal(t, []string{"2025-03-01 04:00:00+00"}, db.store(t, p, row("j", value), "publish_datetime"), value)
	}
}

func TestValuesAreRejected(t *testing.T) {
	t.Parallel()
	notNumbers := []string{"面议", "1,00,0", "15k", "$5", "1_000", "1 2", "NaN", "Inf", "0x10", ".", "+", "--1", ".-5", "1.2.3", "1e", "e1"}
	for _, test := range []struct {
		column, why string
		values      []string
	}{
		{"name", "too long: 256 characters", []string{strings.Repeat("a", 256), strings.Repeat("长", 256)}},
		{"description", "not valid UTF-8", []string{"\xb9\xa4", "\xed\xa0\x80"}},
		{"is_full_company_name", "not a flag", []string{"2", "maybe"}},
		{"year", "not a number", notNumbers},
		{"year", "out of range", []string{"32768", "32767.5", "-32769", "1e30", "1e9999"}},
		{"salary_min", "not a number", notNumbers},
		{"salary_min", "out of range", []string{"9999999999.995", "-1e10", "1e300"}},
		{"latitude", "3 digits before the point", []string{"1000"}},
		{"publish_datetime", "not a date", []string{"面议", "1_000", "NaN", "Inf", ".", "2025", "202503", "2025.3", "2025年3月"}},
		{"publish_datetime", "not a date", []string{"250301", "311225", "123125", "1032025", "3.15", "0.378"}},
		{"publish_datetime", "not a date", []string{
			"2025-02-29", "2025-03-01 24:00:00", "2025-03-01Z", "2025-03-01 09:05:00 CST", "1740791107000", "0x1p4", "-1e9",
			"0000-01-01", "9999-12-31T23:00:00-05:00", // in years that JSON cannot show
		}},
	} {
		p := parser(t, record.Job, shanghai(t), "job_id", test.column)
		for _, value := range test.values {
			if _, rejected := p.Parse(row("j", value)); assert.NotNil(t, rejected, "%s %q", test.column, value) {
				assert.Equal(t, test.column, rejected.Column)
				assert.Contains(t, rejected.Reason, test.why, value)
			}
		}
	}
}
