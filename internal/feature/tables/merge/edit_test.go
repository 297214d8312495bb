package merge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
)

// step is a source of one row, published on a day of March 2025. Its kind is archive, import or edit.
type step struct {
	kind        string
	day         int
	header, row string
}

// merge names its URI after n, so that a later step has a smaller one.
func (s step) merge(t *testing.T, conn *pgx.Conn, kind *record.Type, n int) (err error) {
	page := at(fmt.Sprintf("a@%s/%d", s.kind, 9-n), fmt.Sprintf("k|%s|2025-03-%02d", s.row, s.day)).
		page(t, kind, kind.Columns[0].Name+"|"+s.header+"|publish_datetime")
	columns := append(strings.Split(s.header, "|"), kind.Columns[0].Name)
	switch s.kind {
	case "edit":
		_, err = merge.ApplyEdit(t.Context(), conn, page, columns)
		return err
	case "import":
		require.NoError(t, merge.DescribeImport(t.Context(), conn, page.URI, columns, time.Unix(int64(n), 0)))
	}
	_, err = merge.Add(t.Context(), conn, page)
	return err
}

func TestASourceSaysOnlyWhatItSays(t *testing.T) {
	t.Parallel()
	const both, full, scan, refreshed = "name|year", "company_name|is_full_company_name", "first_scan_datetime", "status|source_refresh_datetime"
	conn := connection(t)
	cook, chef := step{"archive", 1, both, "cook|1"}, step{"edit", 5, "name", "chef"}
	quay, open := step{"archive", 1, full, "Quay Ltd|1"}, step{"archive", 1, refreshed, "open|2025-02-01"}
	shut := step{"import", 2, "status", "shut"}
	for _, test := range []struct {
		name    string
		columns string
		steps   []step
		want    string
	}{
		{"a column that an import lacks says nothing", "name, year", []step{cook, {"import", 2, "year", "2"}}, "cook|2"},
		{"an import's empty cell says NULL", "name, year", []step{cook, {"import", 2, both, "|2"}}, "∅|2"},
		{"an older import fills what a newer one lacks", "name, year", []step{{"import", 2, "year", "2"}, {"import", 1, both, "cook|1"}}, "cook|2"},
		{"a dated archive wins whole", "name, year", []step{{"import", 1, both, "cook|1"}, {"archive", 2, "year", "2"}}, "∅|2"},
		{"the later upload wins a tie", "name", []step{cook, {"import", 1, "name", "first"}, {"import", 1, "name", "second"}}, "second"},
		{"a later date outranks a later upload", "name", []step{{"import", 2, "name", "first"}, {"import", 1, "name", "second"}}, "first"},

		{"a file that arrives late gives the other fields", "name, year", []step{cook, chef, {"archive", 3, both, "baker|2"}}, "chef|2"},
		{"a correction outlasts a repeat of the old value", "name, year", []step{cook, chef, {"archive", 6, both, "cook|2"}}, "chef|2"},
		{"and an import without the column", "name, year", []step{cook, chef, {"import", 6, "year", "2"}}, "chef|2"},
		{"a new value ends it", "name", []step{cook, chef, {"archive", 6, both, "baker|1"}}, "baker"},
		{"so does an empty cell", "name", []step{cook, chef, {"import", 6, "name", ""}}, "∅"},
		{"and it stays ended", "name", []step{cook, chef, {"archive", 7, both, "cook|1"}, {"archive", 6, both, "baker|1"}}, "cook"},
		{"an exported row that is changed ends it", "name", []step{cook, chef, {"import", 5, "name", "baker"}}, "baker"},
		{"a second edit corrects what the first did", "name", []step{cook, chef, {"edit", 6, "name", "head"}, {"archive", 7, both, "cook|1"}}, "head"},
		{"a blanked field stays blank", "name", []step{cook, {"edit", 5, "name", ""}, {"archive", 6, both, "cook|1"}}, "∅"},
		{"a value that was typed again is no edit", "year", []step{cook, {"edit", 5, both, "chef|1"}, {"archive", 3, both, "cook|2"}}, "2"},
		{"an added row outlasts blanks", "name, year", []step{{"edit", 5, "name", "chef"}, {"archive", 6, both, "|1"}}, "chef|1"},

		{"a short name does not end a correction of the full one", "company_name", []step{quay, {"edit", 5, "company_name", "Key Ltd"}, {"archive", 6, full, "Quay|0"}}, "Key Ltd"},
		{"a new full name does", "company_name", []step{quay, {"edit", 5, "company_name", "Key Ltd"}, {"archive", 6, full, "Weir Ltd|1"}}, "Weir Ltd"},
		{"a flag can be taken off", "is_full_company_name", []step{quay, {"edit", 5, "is_full_company_name", ""}}, "false"},
		{"a later scan does not end a correction of the first", scan + "::date", []step{{"archive", 1, scan, "2020-01-01"}, {"edit", 5, scan, "2024-01-01"}, {"archive", 6, scan, "2025-01-01"}}, "2024-01-01"},

		{"an import without a refresh date keeps the company's", "status, source_refresh_datetime::date", []step{open, shut}, "shut|2025-02-01"},
		{"so an export that is corrected wins", "status", []step{open, shut, {"import", 2, refreshed, "new|2025-02-01"}}, "new"},
		{"also where no source has a refresh date", "status", []step{shut, {"import", 2, refreshed, "new|"}}, "new"},
		{"and so does a later archive without one", "status", []step{shut, {"archive", 3, "status", "new"}}, "new"},
		{"or with fresher data", "status", []step{open, shut, {"archive", 3, refreshed, "new|2025-02-02"}}, "new"},
		{"but not with stale data", "status", []step{open, shut, {"archive", 3, refreshed, "new|2025-01-01"}}, "shut"},
		{"an edit does not hold back the date of its row", "publish_datetime::date", []step{open, {"edit", 5, "status", "shut"}, {"archive", 6, refreshed, "open|2025-02-01"}}, "2025-03-06"},
		{"stale data does not end a correction", "status", []step{open, {"edit", 5, "status", "shut"}, {"archive", 6, refreshed, "new|2025-01-01"}}, "shut"},
		{"fresher data does", "status", []step{open, {"edit", 5, "status", "shut"}, {"archive", 6, refreshed, "new|2025-02-02"}}, "new"},
	} {
		kind := record.Job
		if slices.Contains(test.steps, open) || slices.Contains(test.steps, shut) {
			kind = record.Company
		}
		tx, err := conn.Begin(t.Context())
		require.NoError(t, err)
		for n, step := range test.steps {
			require.NoError(t, step.merge(t, conn, kind, n), test.name)
		}
		assert.Equal(t, []string{test.want}, table(t, conn, test.columns, kind.Name), test.name)
		require.NoError(t, tx.Rollback(t.Context()))
	}
}

func TestAnEditThatALaterSourceHasEndedAlreadyIsRefused(t *testing.T) {
	t.Parallel()
	conn := connection(t)
	_, err := conn.Begin(t.Context())
	require.NoError(t, err)
	require.NoError(t, step{"archive", 6, "name", "baker"}.merge(t, conn, record.Job, 0))
	require.NoError(t, step{"archive", 7, "name", "cook"}.merge(t, conn, record.Job, 1))
	require.ErrorContains(t, step{"edit", 5, "name", "chef"}.merge(t, conn, record.Job, 2), "data://a@archive/9 is dated in the future")
}
