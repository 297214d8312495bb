package record_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
)

// PostgreSQL's own reading of the text is the oracle, and the columns' types come from the schema, not from the parser.
func TestWhatIsAcceptedIsCopiedAsPostgreSQLWouldReadIt(t *testing.T) {
	t.Parallel()
	for _, of := range record.Types() {
		t.Run(of.Name, func(t *testing.T) {
			t.Parallel()
			db, types := newDatabase(t), map[string]string{}
			require.NoError(t, db.conn.QueryRow(t.Context(),
				`select json_object_agg(attname, format_type(atttypid, atttypmod)) from pg_attribute where attrelid = $1::text::regclass`,
				of.SourceTable()).Scan(&types))
			var headers []string
			for _, column := range of.Columns {
				headers = append(headers, column.Name)
			}
			p := parser(t, of, cells.Conventions{Zone: time.UTC}, headers...)
			cells := map[string]*rapid.Generator[string]{}
			for _, name := range headers {
				cells[name] = cellsFor(types[name])
			}

			rapid.Check(t, func(t *rapid.T) {
				values := make([]string, len(headers))
				for i, name := range headers {
					values[i] = cells[name].Draw(t, name)
				}
				values = append(values, "unread") // so that no key stands alone, where it might be a note
				// Each rejected cell is replaced, so that every draw reaches the database.
				for _, rejected := p.Parse(row(values...)); rejected != nil; _, rejected = p.Parse(row(values...)) {
					at := slices.Index(headers, rejected.Column)
					if values[at] != "" {
						require.False(t, db.takes(values[at], types[rejected.Column]), "%+v", rejected)
					}
					require.NotEqual(t, "key", values[at])
					if values[at] = ""; at == 0 {
						values[at] = "key"
					}
				}
				var wrong []string
				var args []any
				for i, name := range headers {
					if sqlType, stored := types[name]; stored && (name != "publish_datetime" || values[i] != "") {
						args = append(args, values[i])
						wrong = append(wrong, fmt.Sprintf(`case when %[1]q is distinct from %[2]s then '%[1]s' end`, name, cast(len(args), sqlType)))
					}
				}
				got := db.store(t, p, row(values...), "concat_ws(' ', "+strings.Join(wrong, ", ")+")", args...)
				require.Equal(t, []string{""}, slices.Compact(got), "these columns differ")
			})
		})
	}
}

func cellsFor(sqlType string) *rapid.Generator[string] {
	var cells *rapid.Generator[string]
	switch name, _, _ := strings.Cut(sqlType, "("); name {
	case "boolean":
		cells = rapid.SampledFrom([]string{"1", "0", "true", "FALSE", "2"})
	case "smallint", "integer", "numeric":
		cells = rapid.OneOf(
			rapid.StringMatching(`[-+]?[0-9]{1,5}(\.[0-9]{0,16})?([eE][-+]?[0-9]{1,2})?`),
			rapid.StringMatching(`-?(0|9{1,16}|10{1,16}|3276[78]|214748364[78])(\.(0{0,14}|9{0,14})[45]?)?`))
	case "timestamp with time zone":
		cells = rapid.StringMatching(`[1-8][0-9]{3}-(0[1-9]|1[0-2])-[0-3][0-9]([T ][01][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?(Z|[-+]0[0-9]:[03]0)?)?`)
	default:
		cells = rapid.Map(rapid.OneOf(rapid.String(), rapid.StringN(254, 257, -1), rapid.Just("a\xc3")), func(text string) string {
			return strings.TrimSpace(strings.ReplaceAll(text, "\x00", "")) // as a sheet gives it
		})
	}
	return rapid.OneOf(cells, cells, cells, rapid.Just(""))
}

func cast(parameter int, sqlType string) string {
	value := fmt.Sprintf("nullif($%d::text, '')", parameter)
	switch sqlType {
	case "smallint", "integer":
		return value + "::numeric::" + sqlType
	case "", "character varying(255)":
		return value + "::text" // a cast to varchar would cut it
	}
	return value + "::" + sqlType
}

// takes reports whether a column of that type could hold the value.
func (d database) takes(value, sqlType string) bool {
	var length int
	err := d.conn.QueryRow(d.test.Context(), "select length("+cast(1, sqlType)+"::text)", value).Scan(&length)
	return err == nil && (sqlType != "character varying(255)" || length <= 255)
}
