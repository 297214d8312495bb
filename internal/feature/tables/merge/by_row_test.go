package merge_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
)

func TestRules(t *testing.T) {
	t.Parallel()
	const tagged = `join tag on tag.id = tag_id`
	conn := connection(t)
	for _, test := range []struct {
		name          string
		kind          *record.Type
		header        string
		files         []file
		columns, join string
		want          []string
	}{
		{
			"the latest job wins whole, blanks too", record.Job, "job_id|name|salary_min|publish_datetime",
			[]file{at("a@h/1", "j|new||2025-03-02"), at("a@h/2", "j|old|9|2025-03-01", "k|alone|5|")},
			"id, name, salary_min, uri, publish_datetime::date", "",
			[]string{"j|new|∅|data://a@h/1|2025-03-02", "k|alone|5.00|data://a@h/2|2025-01-01"},
		},
		{
			"a tie goes to the higher URI by bytes", record.Job, "job_id|name",
			[]file{at("Z@h/1", "j|upper"), at("a@h/10", "j|ten"), at("a@h/9", "j|nine")},
			"name", "",
			[]string{"nine"},
		},
		{
			"the highest-ranked full name outlasts a short one", record.Job, "job_id|name|company_name|is_full_company_name",
			[]file{
				at("a@h/1", "j|1|Old Ltd|1", "k|1|Old|0", "l|1|Kept Ltd|1", "m|1||1"),
				at("a@h/2", "j|2|New Ltd|1", "k|2|New|", "l|2||1"),
				at("a@h/3", "j|3|New|0"),
			},
			"id, name, company_name, is_full_company_name", "",
			[]string{"j|3|New Ltd|true", "k|2|New|false", "l|2|Kept Ltd|true", "m|1|∅|false"},
		},
		{
			"the first scan is the earliest from 2000 on", record.Job, "job_id|first_scan_datetime",
			[]file{
				at("a@h/1", "j|1970-01-01", "k|1970-01-01", "l|1999-12-31 23:59:59"),
				at("a@h/2", "j|2024-05-01", "k|", "l|2000-01-01"),
				at("a@h/3", "j|2024-06-01"),
			},
			"id, first_scan_datetime::date", "",
			[]string{"j|2024-05-01", "k|∅", "l|2000-01-01"},
		},
		{
			"a company's refresh ranks first, and NULL lowest", record.Company, "name|status|source_refresh_datetime|publish_datetime",
			[]file{
				at("a@h/1", "A|fresh|2025-02-02|2025-03-01", "B|dated|1990-01-01|2025-03-01", "C|later|2025-02-01|2025-03-02"),
				at("a@h/2", "A|stale|2025-02-01|2025-03-02", "B|undated||2025-03-02", "C|earlier|2025-02-01|2025-03-01"),
			},
			"name, status", "",
			[]string{"A|fresh", "B|dated", "C|later"},
		},
		{
			"both kinds of bracket are one company", record.Company, "name|status|industry",
			[]file{at("a@h/1", "青禾(北京)|old|food"), at("a@h/2", "青禾（北京）|new|")},
			"name, status, industry, id = encode(sha256(convert_to('青禾(北京)', 'UTF8')), 'hex')", "",
			[]string{"青禾（北京）|new|∅|true"},
		},
		{
			"repeats and blanks drop out of a list", record.JobTag, "job_id|tags",
			[]file{at("a@h/1", "j|y, ,x,y,,z")},
			"job_id, name, seq", tagged,
			[]string{"j|x|1", "j|y|0", "j|z|2"},
		},
		{
			"a contributor's list replaces their earlier ones, from any host", record.JobTag, "job_id|tags|publish_datetime",
			[]file{at("a@h/1", "j|y,z|2025-03-02", "k||2025-03-02"), at("a@system/2", "j|x,y|2025-03-01", "k|x|2025-03-01")},
			"job_id, name, seq, uri", tagged,
			[]string{"j|y|0|data://a@h/1", "j|z|1|data://a@h/1"},
		},
		{
			"contributors' lists are united, and one clears only their own", record.JobTag, "job_id|tags|publish_datetime",
			[]file{at("a@h/1", "j|x,y|2025-03-02"), at("b@h/1", "j|y,z|2025-03-01"), at("c@h/1", "j||2025-03-03")},
			"name, seq, uri", tagged,
			[]string{"x|0|data://a@h/1", "y|1|data://a@h/1", "z|1|data://b@h/1"},
		},
		{
			"a company's tags keep the name that their list gave", record.CompanyTag, "company_name|tags",
			[]file{at("a@h/1", "青禾(北京)|x,y"), at("b@h/1", "青禾（北京）|y")},
			"company_name, name, seq", tagged,
			[]string{"青禾(北京)|x|0", "青禾（北京）|y|0"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			for round := range 4 {
				tx, err := conn.Begin(t.Context())
				require.NoError(t, err)
				for _, f := range test.files {
					page := f.page(t, test.kind, test.header)
					if round >= 2 { // an import that has every column follows the same rules, which then run in Go
						require.NoError(t, merge.DescribeImport(t.Context(), conn, page.URI, test.kind.StoredColumns(), time.Time{}))
					}
					_, err := merge.Add(t.Context(), conn, page)
					require.NoError(t, err)
				}
				assert.Equal(t, test.want, table(t, conn, test.columns, test.kind.Name+" "+test.join))
				require.NoError(t, tx.Rollback(t.Context()))
				slices.Reverse(test.files)
			}
		})
	}
}
