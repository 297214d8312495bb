package tables_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/dataset/datasettest"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/testbed"
)

func TestBuiltinDatasets(t *testing.T) {
	t.Parallel()
	f := datasettest.NewSite(t, connection.Postgres, nil, "")
	f.Datasets.Providers = []dataset.Provider{builtin.New(f.Own)}
	testbed.Exec(t, f.Own, `
		insert into company (id, name, uri, publish_datetime) select encode(sha256(convert_to(name, 'UTF8')), 'hex'), name, '', now()
			from unnest('{青禾(北京), 远帆}'::text[]) name;
		insert into job (id, company_name, salary_min, uri, publish_datetime) values
			('a', '青禾（北京）', 10, '', now()), ('b', '远帆', 20, '', now()), ('c', null, null, '', now());
		insert into tag values ('1', 'remote'), ('2', 'outsourcer');
		insert into job_tag values ('1', 'b', '1', 0, '');
		insert into company_tag select '1', id, name, '2', 0, '' from company where name like '青禾%'`)
	company := testbed.Value[string](t, f.Own, `select company_id from company_tag`)
	for _, test := range []struct{ dataset, field, operator, value, want string }{
		{"Jobs", "salary_min", ">", "10", "b"},
		{"jobs", "tags", "contains", "remote", "b"},
		{"jobs", "tags", "null", "", "a c"},
		{"jobs", "company_tags", "in", "remote, outsourcer", "a"},
		{"jobs", "company_tags", "doesNotContain", "outsourcer", "b c"},
		{"companies", "tags", "contains", "outsourcer", company},
	} {
		d, err := f.Datasets.Load(t.Context(), f.Own, test.dataset)
		require.NoError(t, err)
		reader := f.Open(d, datasettest.Shanghai())
		assert.Equal(t, test.want, strings.Join(f.Scan(reader, f.Where(reader, test.field, test.operator, test.value)), " "), "%+v", test)
	}
	assert.Zero(t, testbed.Value[int](t, f.Own, `select count(*) from pg_stat_activity where datname = current_database() and usename <> current_user`),
		"they need no role for users' SQL")

	_, err := f.Apply("Dataset", "Jobs", "{table: job, key: id}")
	require.ErrorContains(t, err, "the name of a built-in dataset")
}
