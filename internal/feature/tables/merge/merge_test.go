package merge_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
)

type writer func(context.Context, *pgx.Conn, merge.Page) (merge.Changes, error)

func remove(ctx context.Context, conn *pgx.Conn, page merge.Page) (merge.Changes, error) {
	return merge.Changes{}, merge.Remove(ctx, conn, page.Type, page.URI, page.Keys())
}

func commit(t *testing.T, conn *pgx.Conn, write writer, page merge.Page) (changes merge.Changes) {
	require.NoError(t, pgx.BeginFunc(t.Context(), conn, func(pgx.Tx) (err error) {
		changes, err = write(t.Context(), conn, page)
		return err
	}))
	return changes
}

func TestMainRowsFollowTheirSources(t *testing.T) {
	t.Parallel()
	type step struct {
		write   writer
		file    file
		changes merge.Changes
		want    []string
	}
	for _, test := range []struct {
		kind                  *record.Type
		header, columns, from string
		steps                 []step
	}{
		{record.Job, "job_id|name", "id, name", "job", []step{
			{merge.Add, at("a@h/2", "j|two"), merge.Changes{Inserted: 1}, []string{"j|two"}},
			{merge.Add, at("a@h/1", "j|one", `{k,"\}|one`), merge.Changes{Inserted: 1}, []string{"j|two", `{k,"\}|one`}},
			{merge.Replace, at("a@h/2", "j|new", "NULL|new"), merge.Changes{Inserted: 1, Updated: 1}, []string{"NULL|new", "j|new", `{k,"\}|one`}},
			{remove, at("a@h/2", "j", "NULL"), merge.Changes{}, []string{"j|one", `{k,"\}|one`}},
			{remove, at("a@h/1", "j", `{k,"\}`), merge.Changes{}, []string{}},
			{merge.Replace, at("a@h/1"), merge.Changes{}, []string{}},
		}},
		{record.JobTag, "job_id|tags", "name, seq", "tag left join job_tag on tag_id = tag.id", []step{
			{merge.Add, at("a@h/1", "j|x,y", "k|"), merge.Changes{Inserted: 1}, []string{"x|0", "y|1"}},
			{merge.Replace, at("a@h/1", "j|y"), merge.Changes{Updated: 1}, []string{"y|0"}},
			{merge.Add, at("a@h/2", "j|"), merge.Changes{Updated: 1}, []string{"y|∅"}},
			{remove, at("a@h/2", "j"), merge.Changes{}, []string{"y|0"}},
			{remove, at("a@h/1", "j"), merge.Changes{}, []string{}},
		}},
	} {
		t.Run(test.kind.Name, func(t *testing.T) {
			t.Parallel()
			conn := connection(t)
			for i, s := range test.steps {
				assert.Equal(t, s.changes, commit(t, conn, s.write, s.file.page(t, test.kind, test.header)), "step %d", i)
				assert.Equal(t, s.want, table(t, conn, test.columns, test.from), "step %d", i)
			}
		})
	}
}

func TestAMainRowThatWasDeletedByHandComesBackByTheRules(t *testing.T) {
	t.Parallel()
	conn := connection(t)
	add := func(uri, row string) { commit(t, conn, merge.Add, at(uri, row).page(t, record.Job, "job_id|name")) }
	add("a@h/2", "j|two")
	add("a@h/9", "j|nine")
	_, err := conn.Exec(t.Context(), `delete from job`)
	require.NoError(t, err)
	add("a@h/1", "j|one")
	assert.Equal(t, []string{"j|nine"}, table(t, conn, "id, name", "job"))
}

func TestUnchangedRowIsNotRewritten(t *testing.T) {
	t.Parallel()
	conn := connection(t)
	for kind, header := range map[*record.Type]string{
		record.Job: "job_id|name", record.Company: "name|status", record.JobTag: "job_id|tags", record.CompanyTag: "company_name|tags",
	} {
		page := at("a@h/2", "j|x,y").page(t, kind, header)
		commit(t, conn, merge.Add, page)
		main, sources := table(t, conn, "xmin, ctid", kind.Name), table(t, conn, "xmin, ctid", kind.SourceTable())
		require.NotEmpty(t, main)

		assert.Zero(t, commit(t, conn, merge.Replace, page), kind.Name)
		assert.Equal(t, sources, table(t, conn, "xmin, ctid", kind.SourceTable()), kind.Name)
		assert.Zero(t, commit(t, conn, merge.Add, at("a@h/1", "j|outranked").page(t, kind, header)), kind.Name)
		assert.Equal(t, main, table(t, conn, "xmin, ctid", kind.Name), kind.Name)
	}
}

func TestTagStaysWhileEitherKindOfListNamesIt(t *testing.T) {
	t.Parallel()
	conn := connection(t)
	jobs := at("a@h/1", "j|x,y").page(t, record.JobTag, "job_id|tags")
	commit(t, conn, merge.Add, jobs)
	commit(t, conn, merge.Add, at("a@h/2", "C|y").page(t, record.CompanyTag, "company_name|tags"))
	commit(t, conn, remove, jobs)
	assert.Equal(t, []string{"y"}, table(t, conn, "name", "tag"))
}
