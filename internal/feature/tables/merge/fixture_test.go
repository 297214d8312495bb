package merge_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/testbed"
)

func connection(t *testing.T) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), testbed.DatabaseURL(t)+"&timezone=UTC")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close(context.Background())) })
	return conn
}

// file is a URI, without its scheme, and rows whose cells are parted by |.
type file struct {
	uri  string
	rows []string
}

func at(uri string, rows ...string) file { return file{uri, rows} }

func rowOf(line string) (row sheet.Row) {
	for i, value := range strings.Split(line, "|") {
		if value != "" {
			row.Cells = append(row.Cells, sheet.Cell{Column: i, Value: []byte(value)})
		}
	}
	return row
}

// page dates rows that have no date at the start of 2025.
func (f file) page(t *testing.T, kind *record.Type, header string) merge.Page {
	layout, err := kind.Layout(rowOf(header))
	require.NoError(t, err)
	page := merge.Page{Type: kind, URI: "data://" + f.uri}
	parser := layout.Parser(page.URI, cells.Conventions{Zone: time.UTC}, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC))
	for _, line := range f.rows {
		parsed, rejected := parser.Parse(rowOf(line))
		require.Nil(t, rejected)
		parsed.Tuples = append([]byte(nil), parsed.Tuples...)
		page.Records = append(page.Records, parsed)
	}
	return page
}

// table returns some columns of a table as sorted lines, with ∅ for NULL.
func table(t *testing.T, conn *pgx.Conn, columns, from string) (lines []string) {
	require.NoError(t, conn.QueryRow(t.Context(), `select array(select array_to_string(array[`+columns+`]::text[], '|', '∅')
		collate "C" from `+from+` order by 1)`).Scan(&lines))
	return lines
}
