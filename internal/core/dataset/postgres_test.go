package dataset_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/testbed"
)

// endless has more rows than any test could read.
const endless = `create view endless as select generate_series(1, 1e15::int8) as id;`

func TestAReadThatIsCutIsAnError(t *testing.T) {
	t.Parallel()
	onBoth(t, endless+`create view failing as select id, 1 / (5000 - id) as n from endless`, func(t *testing.T, f *fixture) {
		for _, field := range []string{"tags", "id"} {
			for table, want := range map[string]string{"failing": "division by zero", "endless": "read public.endless"} {
				reader, rows := f.Open(f.Dataset(table, "id"), shanghai), 0
				query := f.Where(reader, field, "notIn", 0)
				query.Records = true
				err := reader.Scan(t.Context(), query, func(dataset.Row) error {
					if rows++; rows == 1 && table == "endless" {
						testbed.Exec(t, f.data, `select pg_terminate_backend(pid) from pg_stat_activity
							where datname = current_database() and application_name = 'sluice user SQL' and state = 'active'`)
					}
					return nil
				})
				require.ErrorContains(t, err, want)
				assert.Positive(t, rows)
			}
		}
	})
}

func TestAScanThatEndsEarlyLeavesTheReaderUsable(t *testing.T) {
	t.Parallel()
	onBoth(t, endless, func(t *testing.T, f *fixture) {
		testbed.Exec(t, f.Own, `insert into member_tag select 'leads', unnest('{1, 2500, 4001}'::text[]), 'hot', 'one'`)
		reader, enough := f.Open(f.Dataset("endless", "id"), shanghai), errors.New("enough")
		require.ErrorIs(t, reader.Scan(t.Context(), dataset.Query{}, func(dataset.Row) error { return enough }), enough)

		query := f.Where(reader, "tags", "doesNotContain", "hot")
		query.Limit = 2
		if f.Connection != "" { // where the tags are looked up in batches
			query.Where = f.Where(reader, "tags", "contains", "hot").Where
			assert.Equal(t, []string{"1", "2500"}, f.Scan(reader, query))
		} else {
			assert.Equal(t, []string{"2", "3"}, f.Scan(reader, query))
		}
		empty, err := dataset.Empty(t.Context(), reader)
		require.NoError(t, err)
		assert.False(t, empty)
	})
}

func TestAReaderSeesOneSnapshotAndBindsValues(t *testing.T) {
	t.Parallel()
	onBoth(t, `create table leads (id text)`, func(t *testing.T, f *fixture) {
		reader := f.Open(f.Dataset("leads", "id"), shanghai)
		testbed.Exec(t, f.data, `insert into leads values ('late')`)
		empty, err := dataset.Empty(t.Context(), reader)
		require.NoError(t, err)
		assert.True(t, empty)

		assert.Equal(t, dataset.Compiled{Text: `select t."id"::text from public.leads t where t."id"::text collate "C" like $1::text`, Args: []string{`%'\%%`}},
			reader.Compile(f.Where(reader, "id", "contains", `'%`)))
	})
}
