package record_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/sheet"
)

func TestIdentity(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", record.Hash("abc"))
	db, company := newDatabase(t), record.Hash("码头(上海)(二)")
	for _, test := range []struct {
		of          *record.Type
		first, want string
		columns     string
	}{
		{record.Job, "j（1）", record.Hash("j（1）_"+uri) + " j（1） " + uri, "id, job_id, uri"},
		{record.Company, "码头（上海）（二)", record.Hash(company+"_"+uri) + " " + company + " 码头（上海）（二)", "id, company_id, name"},
		{record.JobTag, "j1", "j1 " + record.Hash("x"), "job_id, tag_id"},
		{record.CompanyTag, "码头（上海）(二)", company + " 码头（上海）(二) " + record.Hash("x"), "company_id, company_name, tag_id"},
	} {
		p := parser(t, test.of, shanghai(t), test.of.Columns[0].Header, test.of.Columns[1].Header)
		assert.Equal(t, []string{test.want}, db.store(t, p, row(test.first, "x"), "concat_ws(' ', "+test.columns+")"))
	}
}

func TestATagListIsASourceRowForEachTag(t *testing.T) {
	t.Parallel()
	db, p := newDatabase(t), parser(t, record.JobTag, shanghai(t), "职位编号", "标签")
	for list, want := range map[string][]string{
		"b, a,,b ,\u3000,B": {"(0,b,f)", "(1,a,f)", "(2,B,f)"},
		"-":                 {"(0,-,f)"},
		"远程，双休":             {"(0,远程，双休,f)"},
		"":                  {"(,,t)"},
		", ,":               {"(,,t)"},
	} {
		assert.Equal(t, want, db.store(t, p, row("j", list), "seq, tag_name, tag_id is null"), list)
	}

	tags := make([]string, record.MaxTags)
	for i := range tags {
		tags[i] = strconv.Itoa(i)
	}
	_, rejected := p.Parse(row("j", strings.Join(tags, ",")+",0"))
	assert.Nil(t, rejected)
	_, rejected = p.Parse(row("j", strings.Join(tags, ",")+",more"))
	require.NotNil(t, rejected)
	assert.Equal(t, "over the limit of 10000 tags", rejected.Reason)
}

func TestCompaniesRankByFreshnessAndThenByDate(t *testing.T) {
	t.Parallel()
	p := parser(t, record.Company, shanghai(t), "公司", "数据来源更新时间", "记录更新日期")
	var ranks []record.Rank
	for _, dates := range [][2]string{
		{"", "1999-01-01"}, {"", ""}, {"-", "2030-01-01"}, {"1960-01-01", "2020-01-01"}, {"1960-01-01", "2021-01-01"}, {"2001-01-01", "1990-01-01"},
	} {
		parsed, rejected := p.Parse(row("Quay", dates[0], dates[1]))
		require.Nil(t, rejected)
		ranks = append(ranks, parsed.Rank)
	}
	for i, a := range ranks {
		for j, b := range ranks {
			assert.Equal(t, i < j, a.Below(b), "%d below %d", i, j)
		}
	}
}

func TestARejectedRowSaysWhereAndWhy(t *testing.T) {
	t.Parallel()
	p := parser(t, record.Job, shanghai(t), "职位自编号", "最低薪资", "职位", "备注")
	_, rejected := p.Parse(row("j", "面议", "a\xff", "ignored"))
	assert.Equal(t, &record.RejectedRow{
		URI: uri, Row: 7, Column: "salary_min", Value: "面议", Reason: "not a number",
		Cells: map[string]string{"job_id": "j", "salary_min": "面议", "name": "#MEND a\ufffd"},
		BadCells: []record.BadCell{
			{Header: "最低薪资", Column: "salary_min", Value: "面议", Reason: "not a number"},
			{Header: "职位", Column: "name", Value: "a\ufffd", Reason: "not valid UTF-8"},
		},
	}, rejected)

	broken := row("j", "", "#REF!")
	broken.Cells[1].Kind = sheet.Problem
	for want, r := range map[string]sheet.Row{
		`row 7, 职位自编号 (job_id): no key: the cell is blank`:                          row("", "1"),
		`row 7, 职位 (name) "#REF!": the cell holds an error, not a value`:            broken,
		`row 7, 最低薪资 (salary_min) "` + strings.Repeat("长", 40) + `…": not a number`: row("j", strings.Repeat("长", 41)),
	} {
		_, rejected := p.Parse(r)
		require.NotNil(t, rejected, want)
		assert.Equal(t, want, record.DescribeRejection(rejected))
	}

	aside := row("j", "", "", "#REF!")
	aside.Cells[1].Kind = sheet.Problem
	_, rejected = p.Parse(aside)
	assert.Nil(t, rejected, "an unknown column may hold anything")
}
