package tag

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/migrations"
)

// Service reads who holds which tag, on any dataset.
type Service struct {
	DB       *bun.DB
	Datasets *dataset.Service
}

// Tag is a tag, with what its Tag resource says of it, if it has one.
type Tag struct {
	Name        string   `bun:"name" json:"name"`
	Description string   `bun:"description" json:"description,omitempty"`
	Placements  []string `bun:"placements,type:jsonb" json:"placements"`
}

// Cursor returns the position at which a list continues after this tag.
func (t Tag) Cursor() string { return t.Name }

// described returns a page of the tags that a query names, with their Tag resources. A placement, if set, filters them.
func (s *Service) described(ctx context.Context, names *bun.RawQuery, placement string, page paging.Request) ([]Tag, error) {
	tags := []Tag{}
	query := s.DB.NewSelect().TableExpr("(?) tags (name)", names).
		ColumnExpr(`tags.name, resource.description, coalesce(spec -> 'placements', '[]') as placements`).
		Join(`left join sluice.resource on kind = 'Tag' and lower(resource.name) = lower(tags.name collate "default") and delete_datetime is null`).
		Where(`tags.name collate "C" > ?`, connect.Text(page.After)).OrderExpr(`tags.name collate "C"`).Limit(int64(page.Limit))
	if placement != "" {
		query.Where(`spec -> 'placements' @> to_jsonb(?::text)`, connect.Text(placement))
	}
	err := query.Scan(ctx, &tags)
	return tags, err
}

// List returns the tags that are held or described, by name.
func (s *Service) List(ctx context.Context, actor access.Actor, placement string, page paging.Request) ([]Tag, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	memberTag, err := migrations.RecordTable(ctx, s.DB, "member_tag")
	if err != nil {
		return nil, err
	}
	// The names come from three places. member_tag may have millions of rows and a few tags, so the query steps from one
	// tag to the next. A provider's table may have very many, so it gives only a page. A resource describes a tag in any letter
	// case, so it gives the spellings that are held, or its own while nobody holds one.
	names := s.DB.NewRaw(`select name from given`)
	spellings := s.DB.NewRaw(`select name from given where lower(name collate "default") = lower(resource.name)`)
	for _, provider := range s.Datasets.Providers {
		table, err := provider.TagNames(ctx, s.DB)
		if err != nil {
			return nil, err
		}
		names = s.DB.NewRaw(`?0 union (
			select name collate "C" from ?1 where left(name, 255) collate "C" >= left(?2, 255) and name collate "C" > ?2
			order by left(name, 255) collate "C", name collate "C" limit nullif(?3, 0))`, names, table, connect.Text(page.After), page.Limit)
		spellings = s.DB.NewRaw(`select name collate "C" from ? where lower(name) = lower(resource.name) union ?`, table, spellings)
	}
	return s.described(ctx, s.DB.NewRaw(`
		with recursive given (name) as (
			select min(tag) from ?2 union all select (select min(tag) from ?2 where tag > name) from given where name is not null)
		?0
		union select coalesce(held.name, resource.name collate "C") from sluice.resource left join lateral (?1) held on true
		where kind = 'Tag' and delete_datetime is null`, names, spellings, memberTag), placement, page)
}

// Of returns a member's tags, or those of them that belong in a placement.
func (s *Service) Of(ctx context.Context, actor access.Actor, member Member, placement string, page paging.Request) ([]Tag, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	d, err := s.Datasets.Load(ctx, s.DB, member.Dataset)
	if err != nil {
		return nil, err
	}
	builtin, err := s.Datasets.Builtin(ctx, s.DB, d.Name)
	if err != nil {
		return nil, err
	}
	if err := builtin.TagTables().Require(ctx, s.DB); err != nil {
		return nil, err
	}
	key := connect.Text(member.Key)
	names := s.DB.NewRaw(`select distinct tag from member_tag where dataset = ? and key = ?`, d.Name, key)
	if store := builtin.OwnTags(); store != nil {
		names = store.Of(s.DB, key)
	}
	return s.described(ctx, names, placement, page)
}

// Member is a member of a dataset that holds a tag.
type Member struct {
	Dataset string `bun:"dataset" json:"dataset"`
	Key     string `bun:"key" json:"key"`
}

// Cursor returns the position at which a list continues after this member.
func (m Member) Cursor() string { return m.Dataset + "/" + m.Key }

// Members lists the members that hold a tag, by dataset and key. If onDataset is "", it looks in every dataset.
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

	// Each table gives at most one page, along its own index. The first rows of their union are the result.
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
