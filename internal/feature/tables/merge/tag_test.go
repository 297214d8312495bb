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

const audienceURI = "data://audience:one@system-audience"

func tagWith(change func(context.Context, *pgx.Conn, *record.Type, string, string, []string) error, name string) writer {
	return func(ctx context.Context, conn *pgx.Conn, page merge.Page) (merge.Changes, error) {
		return merge.Changes{}, change(ctx, conn, page.Type, audienceURI, name, page.Keys())
	}
}

func TestAnAudiencesTagsAndAFilesLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	for kind, header := range map[*record.Type]string{record.JobTag: "job_id|tags", record.CompanyTag: "company_name|tags"} {
		conn, member := connection(t), at("a@h/1", "j")
		for i, step := range []struct {
			write writer
			file  file
			want  []string // each tag, its place in its list, and whether that is the audience's
		}{
			{merge.Add, at("a@h/1", "j|x,y"), []string{"x|0|false", "y|1|false"}},
			{tagWith(merge.Untag, "x"), member, []string{"x|0|false", "y|1|false"}},
			{tagWith(merge.Tag, "y"), member, []string{"x|0|false", "y|0|true"}},
			{tagWith(merge.Tag, "b"), member, []string{"b|1|true", "x|0|false", "y|0|true"}},
			{tagWith(merge.Tag, "a"), member, []string{"a|2|true", "b|1|true", "x|0|false", "y|0|true"}},
			{tagWith(merge.Tag, "b"), member, []string{"a|2|true", "b|1|true", "x|0|false", "y|0|true"}},
			{tagWith(merge.Untag, "y"), member, []string{"a|1|true", "b|0|true", "x|0|false", "y|1|false"}},
			{merge.Replace, at("a@h/1", "j|z,a"), []string{"a|1|true", "b|0|true", "z|0|false"}},
			{merge.Add, at("a@h/2", "j"), []string{"a|1|true", "b|0|true"}},
			{remove, at("a@h/2", "j"), []string{"a|1|true", "b|0|true", "z|0|false"}},
			{remove, member, []string{"a|1|true", "b|0|true"}},
			{tagWith(merge.Untag, "b"), member, []string{"a|0|true"}},
		} {
			commit(t, conn, step.write, step.file.page(t, kind, header))
			require.Equal(t, step.want, table(t, conn, `name, seq, uri = '`+audienceURI+`'`, kind.Name+" join tag on tag.id = tag_id"), "%s, step %d", kind.Name, i)
		}
		assert.Equal(t, []string{"a"}, table(t, conn, "name", "tag"))
	}
}

func TestTaggingACompanyThatIsGoneKeepsItsName(t *testing.T) {
	t.Parallel()
	conn, page := connection(t), at("a@h/1", "青禾|x").page(t, record.CompanyTag, "company_name|tags")
	commit(t, conn, merge.Add, page)
	commit(t, conn, tagWith(merge.Tag, "x"), page)
	assert.Equal(t, []string{"青禾|" + audienceURI}, table(t, conn, "company_name, uri", "company_tag"))
}
