package tables_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/tag"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAnAudienceTakesAwayOnlyWhatItGave(t *testing.T) {
	t.Parallel()
	for dataset, held := range map[string]string{
		"jobs":      `select job_id || ':' || name from job_tag join tag on tag.id = tag_id`,
		"companies": `select company_id || ':' || name from company_tag join tag on tag.id = tag_id`,
		"leads":     `select distinct key || ':' || tag from member_tag where dataset = 'leads'`,
	} {
		t.Run(dataset, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			url := testbed.DatabaseURL(t)
			conn, err := pgx.Connect(ctx, url)
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, conn.Close(context.Background())) })
			shows := func(want string, err error) {
				t.Helper()
				require.NoError(t, err)
				var got []string
				require.NoError(t, conn.QueryRow(ctx, `select array(`+held+`)`).Scan(&got))
				assert.ElementsMatch(t, strings.Fields(want), got)
			}
			tags := newTags(testbed.Open(t, url))
			giver := func(audience, dataset string) tag.Giver {
				g, err := tag.GiverOf(ctx, tags.DB, tags.Datasets, audience, dataset)
				require.NoError(t, err)
				return g
			}
			one, two, both := giver("one", dataset), giver("one-b", dataset), []string{"a", "b"}
			elsewhere := giver("one", "others")

			shows("", elsewhere.Give(ctx, conn, "hot", both))
			shows("a:hot b:hot", one.Give(ctx, conn, "hot", both))
			shows("a:hot b:hot", one.Give(ctx, conn, "hot", []string{"a", "a"}))
			shows("a:hot b:hot", two.Take(ctx, conn, "hot", both))
			shows("a:hot b:hot", two.Give(ctx, conn, "hot", both[:1]))
			shows("a:hot b:hot a:新 b:新", one.Give(ctx, conn, "新", both))
			shows("a:hot a:新 b:新", one.Take(ctx, conn, "hot", both))
			shows("a:hot a:新 b:新", elsewhere.TakeAll(ctx, conn))
			shows("a:hot", one.TakeAll(ctx, conn))
			shows("a:hot", one.TakeAll(ctx, conn))
			shows("", two.TakeAll(ctx, conn))

			var left int
			require.NoError(t, conn.QueryRow(ctx, `select count(*) from (
				select id from tag union select id from job_tag_source union select id from company_tag_source union select key from member_tag) rest`).Scan(&left))
			assert.Zero(t, left)
		})
	}
}
