package record_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/testbed"
)

const uri = "data://mei@localhost/mei/data/2025/03-01/job.zip"

var folderDate = time.Date(2025, 2, 28, 16, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) {
	testbed.Main(m)
}

// row leaves blank values out, as a sheet does.
func row(values ...string) sheet.Row {
	r := sheet.Row{Number: 7}
	for column, value := range values {
		if value != "" {
			r.Cells = append(r.Cells, sheet.Cell{Column: column, Value: []byte(value)})
		}
	}
	return r
}

func shanghai(t require.TestingT) cells.Conventions {
	location, err := zone.Name(zone.Archives).Load()
	require.NoError(t, err)
	return cells.Conventions{Zone: location}
}

func parser(t require.TestingT, of *record.Type, dates cells.Conventions, headers ...string) *record.Parser {
	layout, err := of.Layout(row(headers...))
	require.NoError(t, err)
	return layout.Parser(uri, dates, folderDate)
}

// database takes records by binary COPY into the real source tables.
type database struct {
	test *testing.T
	conn *pgx.Conn
}

func newDatabase(t *testing.T) database {
	conn, err := pgx.Connect(t.Context(), testbed.DatabaseURL(t))
	require.NoError(t, err)
	t.Cleanup(func() { conn.PgConn().Conn().Close() })
	_, err = conn.Exec(t.Context(), `set timezone = 'UTC'`)
	require.NoError(t, err)
	return database{t, conn}
}

// store copies a row in, and returns the text of an expression for each source row that it made.
func (d database) store(t require.TestingT, p *record.Parser, r sheet.Row, expression string, args ...any) []string {
	parsed, rejected := p.Parse(r)
	require.Nil(t, rejected)
	ctx, table := d.test.Context(), p.Type.SourceTable()
	tx, err := d.conn.Begin(ctx)
	require.NoError(t, err)
	defer func() { require.NoError(t, tx.Rollback(ctx)) }()

	stream := bytes.NewBufferString("PGCOPY\n\xff\r\n\x00" + strings.Repeat("\x00", 8) + string(parsed.Tuples) + "\xff\xff")
	_, err = d.conn.PgConn().CopyFrom(ctx, stream,
		fmt.Sprintf(`copy %s ("%s") from stdin (format binary)`, table, strings.Join(p.Type.SourceColumns(), `", "`)))
	require.NoError(t, err)
	rows, err := tx.Query(ctx, fmt.Sprintf(`select coalesce((%s)::text, 'NULL') from %s order by 1`, expression, table), args...)
	require.NoError(t, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return values
}
