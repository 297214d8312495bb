package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/tables/record"
)

func TestANoteAloneInARowIsNoRecordOfAnyType(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		of             *record.Type
		key, other     string
		notes, records []string
	}{
		{record.Job, "job_id", "name", []string{"Total", "合计", "(2 rows)"}, []string{"j1"}},
		{record.JobTag, "job_id", "tags", []string{"Source: HR", "---", "(2 rows)"}, []string{"j1"}},
		{record.CompanyTag, "company_name", "tags", []string{"Source: HR", "---"}, []string{"Quay Ltd", "Total"}},
	} {
		p := parser(t, test.of, shanghai(t), test.key, test.other)
		for _, note := range test.notes {
			if _, rejected := p.Parse(row(note)); assert.NotNil(t, rejected, note) {
				assert.Contains(t, rejected.Reason, "a note, not a record")
			}
		}
		for _, key := range test.records {
			_, rejected := p.Parse(row(key))
			assert.Nil(t, rejected, key)
		}
	}
}
