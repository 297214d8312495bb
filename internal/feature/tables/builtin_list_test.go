package tables_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/testbed"
)

var viewer = access.Actor{Role: access.Viewer}

func newTags(db *bun.DB) *tag.Service {
	return &tag.Service{DB: db, Datasets: &dataset.Service{Providers: []dataset.Provider{builtin.New(db)}}}
}

// cursors reads a list in pages of two, and returns the cursor of each row.
func cursors[T paging.Cursored](t *testing.T, read func(paging.Request) ([]T, error)) (all []string) {
	for page := (paging.Request{Limit: 2}); ; {
		rows, err := read(page)
		require.NoError(t, err)
		for _, row := range rows {
			all = append(all, row.Cursor())
		}
		if page.After = paging.Next(page, rows); page.After == "" {
			return all
		}
	}
}

func TestMembersGoByDatasetAndKeyAcrossTheirTables(t *testing.T) {
	t.Parallel()
	tags := newTags(testbed.DB(t))
	testbed.Exec(t, tags.DB, `
		insert into sluice.resource (id, key, kind, name, spec, version) values ('1', 'dataset/deals', 'Dataset', 'deals', '{}', 1);
		insert into tag values (?0, ?1);
		insert into job_tag select key, key, ?0, 0, '' from unnest('{a, B, c/d}'::text[]) key;
		insert into company_tag select key, key, key, ?0, 0, '' from unnest('{z, y}'::text[]) key;
		insert into member_tag values ('ads', '9', ?1, 'x'), ('deals', '1', ?1, 'x'), ('deals', '1', ?1, 'y'), ('deals', '2', ?1, 'x'),
			('deals', '3', ?1, 'x'), ('deals', '4', 'cold', 'x'), ('leads', '0', ?1, 'x')`, record.Hash("hot?"), "hot?")
	for dataset, want := range map[string][]string{
		"":      {"ads/9", "companies/y", "companies/z", "deals/1", "deals/2", "deals/3", "jobs/B", "jobs/a", "jobs/c/d", "leads/0"},
		"Jobs":  {"jobs/B", "jobs/a", "jobs/c/d"},
		"deals": {"deals/1", "deals/2", "deals/3"},
	} {
		assert.Equal(t, want, cursors(t, func(page paging.Request) ([]tag.Member, error) {
			return tags.Members(t.Context(), viewer, "hot?", dataset, page)
		}))
	}
}

func TestTagsTooLongForAnIndexAreListedInOrder(t *testing.T) {
	t.Parallel()
	tags := newTags(testbed.DB(t))
	long := testbed.Value[string](t, tags.DB, `select 'm' || string_agg(md5(n::text), '') from generate_series(1, 200) n`)
	want := []string{"Z", long + "1", long + "2", long + "3", long + "4", "z"}
	for _, i := range []int{4, 2, 5, 1, 0, 3} {
		testbed.Exec(t, tags.DB, `insert into tag values (?, ?)`, record.Hash(want[i]), want[i])
	}
	assert.Equal(t, want, cursors(t, func(page paging.Request) ([]tag.Tag, error) { return tags.List(t.Context(), viewer, "", page) }))
}
