package tag

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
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
func (s *Service) Members(ctx context.Context, actor access.Actor, tag, onDataset string, page paging.Request) ([]Member, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	tag = connect.Text(tag)
	afterDataset, afterKey, whole := strings.Cut(connect.Text(page.After), "/")
	if page.After != "" && !whole {
		return nil, paging.ErrCursor
	}

	memberTag, err := migrations.RecordTable(ctx, s.DB, "member_tag")
	if err != nil {
		return nil, err
	}

	// Each table gives at most a page, along its own index, and the first of all those rows are the page.
	given := s.DB.NewSelect().TableExpr("?", memberTag).DistinctOn("tag, dataset, key").Column("dataset", "key").
		Where("tag = any (array[?])", tag).Order("tag", "dataset", "key").Limit(int64(page.Limit))
	if onDataset == "" {
		given.Where("(tag, dataset, key) > (?, ?, ?)", tag, afterDataset, afterKey)
	} else {
		d, err := s.Datasets.Load(ctx, s.DB, onDataset)
		if err != nil {
			return nil, err
		}
		onDataset = d.Name
		given.Where("dataset = ?", onDataset)
		if onDataset == afterDataset {
			given.Where("key > ?", afterKey)
		} else {
			given.Where("?", onDataset > afterDataset)
		}
	}
	all := s.DB.NewRaw("(?)", given)
	builtins, err := s.Datasets.Builtins(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	for _, builtin := range builtins {
		if builtin.Tags == nil || onDataset != "" && onDataset != builtin.Name || builtin.Name < afterDataset {
			continue
		}
		if placed, err := builtin.TagTables().Placed(ctx, s.DB); err != nil {
			return nil, err
		} else if !placed {
			continue
		}
		after := ""
		if builtin.Name == afterDataset {
			after = afterKey
		}
		all = s.DB.NewRaw("? union all select ?, key from (?) keys (key)", all, builtin.Name, builtin.Tags.Members(s.DB, tag, after).Limit(int64(page.Limit)))
	}
	members := []Member{}
	err = s.DB.NewSelect().TableExpr("(?) members", all).Order("dataset", "key").Limit(int64(page.Limit)).Scan(ctx, &members)
	return members, err
}
