package record_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
)

func TestEachTypesHeadersFitItAlone(t *testing.T) {
	t.Parallel()
	for _, of := range record.Types() {
		var labels, names []string
		for _, column := range slices.Backward(of.Columns) {
			labels, names = append(labels, column.Label()), append(names, strings.ToUpper(column.Name))
		}
		for _, headers := range [][]string{labels, names} {
			detected, err := record.Detect(row(headers...))
			require.NoError(t, err)
			assert.Same(t, of, detected)
			for _, other := range record.Types() {
				if _, err := other.Layout(row(headers...)); other == of {
					require.NoError(t, err)
				} else {
					require.EqualError(t, err, "wrong type: it has the headers of a "+of.Name+" file, not of a "+other.Name+" file")
				}
			}
		}
	}
}

func TestColumnsAreFoundByHeader(t *testing.T) {
	t.Parallel()
	p := parser(t, record.Company, shanghai(t), "备注", "paidin_capital_value", "", "法人", "__VERSION_2", "公司")
	assert.Equal(t, []string{"(Quay,Mei,12.00,)"},
		newDatabase(t).store(t, p, row("x", "12", "x", "Mei", "", "Quay", "x"), "name, legal_person, paidin_capital_value, status"))
}

func TestOnlyANewerLayoutIsWarnedOf(t *testing.T) {
	t.Parallel()
	for marker, want := range map[string]string{
		"": "", "__VERSION_0": "", "__VERSION_2": "", "__VERSION_x": "",
		"__VERSION_10": "its layout is version 10, and the newest known is 2: unknown columns were ignored",
	} {
		assert.Equal(t, want, parser(t, record.Company, shanghai(t), "公司", "法人", marker).Warning)
	}
}

func TestHeadersThatWillNotDo(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		of           *record.Type // nil to detect it
		headers, why string
	}{
		{record.Job, "职位 学历", "lacks the header 职位自编号 (job_id)"},
		{record.Job, "职位 公司 地址 学历", "lacks the header 职位自编号 (job_id)"},
		{record.Job, "公司 地址", "wrong type: it has the headers of a company file"},
		{record.Job, "职位自编号 备注", "no header of a job file but its key"},
		{record.Job, "职位自编号 职位 name", "the header 职位 is there twice, in cells B7 and C7"},
		{record.JobTag, "职位编号 记录更新日期", "lacks the header 标签"},
		{nil, "a b", "the headers of no job, company"},
		{nil, "职位 公司 地址 学历", "lacks the header 职位自编号 (job_id)"},
		{nil, "公司 标签 法人", "both company and company_tag: say which with --type"},
	} {
		header := row(strings.Fields(test.headers)...)
		_, err := record.Detect(header)
		if test.of != nil {
			_, err = test.of.Layout(header)
		}
		if assert.ErrorContains(t, err, test.why, test.headers) {
			assert.Equal(t, fault.Invalid, fault.KindOf(err))
		}
	}
}

func TestNamed(t *testing.T) {
	t.Parallel()
	found, err := record.Named(" Job_Tag ")
	require.NoError(t, err)
	assert.Same(t, record.JobTag, found)
	_, err = record.Named("jobs")
	require.ErrorContains(t, err, "choose job, company, job_tag or company_tag")
}
