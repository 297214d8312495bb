package tables_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

func TestARowUnderAMergedKeyDoesNotReplaceTheRowAbove(t *testing.T) {
	t.Parallel()
	book := excelize.NewFile()
	require.NoError(t, errors.Join(
		book.SetSheetRow("Sheet1", "A1", &[]string{"job_id", "name", "skill_tag"}),
		book.SetSheetRow("Sheet1", "A2", &[]string{"a", "cook", "soups"}),
		book.SetCellStr("Sheet1", "C3", "sauces"),
		book.MergeCell("Sheet1", "A2", "A3"),
	))
	content, err := book.WriteToBuffer()
	require.NoError(t, err)
	s := newSite(t)
	run := s.await(s.importFile("book.xlsx", content.Bytes()))
	assert.Equal(t, []string{"a|cook"}, s.jobs())
	assert.Regexp(t, `row 3, job_id "a": the key is merged with the row above`, strings.Join(s.problems(run), "; "))
}
