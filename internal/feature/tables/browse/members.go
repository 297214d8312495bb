package browse

import (
	"context"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/migrations"
)

// Member is one that holds a tag.
type Member struct {
	Dataset string `bun:"dataset" json:"dataset"`
	Key     string `bun:"key" json:"key"`
}

// Cursor is where a list goes on from after this member.
func (m Member) Cursor() string { return m.Dataset + "/" + m.Key }

// Members returns those who hold a tag, by dataset and key, on one dataset or, for "", on all.
func (t Tags) Members(ctx context.Context, actor access.Actor, tag, onDataset string, page paging.Request) ([]Member, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	tag = connect.Text(tag)
	afterDataset, afterKey, whole := strings.Cut(connect.Text(page.After), "/")
	if page.After != "" && !whole {
		return nil, paging.ErrCursor
	}

	memberTag, err := t.ownTable(ctx, "member_tag")
	if err != nil {
		return nil, err
	}
	hasJobs, err := migrations.JobTables.Placed(ctx, t.DB)
	if err != nil {
		return nil, err
	}

	// Each table gives at most a page, along its own index, and the first of all those rows are the page.
	given := t.DB.NewSelect().TableExpr("?", memberTag).DistinctOn("tag, dataset, key").Column("dataset", "key").
		Where("tag = any (array[?])", tag).Order("tag", "dataset", "key").Limit(int64(page.Limit))
	if onDataset == "" {
		given.Where("(tag, dataset, key) > (?, ?, ?)", tag, afterDataset, afterKey)
	} else {
		d, err := dataset.Load(ctx, t.DB, onDataset)
		if err != nil {
			return nil, err
		}
		onDataset = d.Name
		given.Where("dataset = ?", onDataset).Where("?", beyond(onDataset, "key", afterDataset, afterKey))
	}
	all := t.DB.NewRaw("(?)", given)
	for _, name := range []string{"companies", "jobs"} {
		if hasJobs && (onDataset == "" || onDataset == name) {
			tags := dataset.TagType(name)
			keys := membersOf(t.DB, tags, tag).Where("?", beyond(name, tags.Key, afterDataset, afterKey)).Limit(int64(page.Limit))
			all = t.DB.NewRaw("? union all select ?, key from (?) keys (key)", all, name, keys)
		}
	}
	members := []Member{}
	err = t.DB.NewSelect().TableExpr("(?) members", all).Order("dataset", "key").Limit(int64(page.Limit)).Scan(ctx, &members)
	return members, err
}

// beyond is the condition that a member of a dataset, whose key is in a column, comes after the cursor.
func beyond(datasetName, column, afterDataset, afterKey string) schema.QueryAppender {
	if datasetName == afterDataset {
		return bun.SafeQuery("? > ?", bun.Ident(column), afterKey)
	}
	return bun.SafeQuery("?", datasetName > afterDataset)
}

// membersOf selects, in order, the keys that hold a tag in job_tag or company_tag. paging.Narrow says why it takes an array.
func membersOf(db *bun.DB, tags *record.Type, tag string) *bun.SelectQuery {
	return db.NewSelect().Table(tags.Name).Column(tags.Key).Where("tag_id = any (array[?])", record.Hash(tag)).Order("tag_id", tags.Key)
}
