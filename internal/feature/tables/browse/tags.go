package browse

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/paging"
)

// Tags reads who holds which tag, on any dataset.
type Tags struct{ DB *bun.DB }

// Tag is a tag, with what its Tag resource says of it, if it has one.
type Tag struct {
	Name        string   `bun:"name" json:"name"`
	Description string   `bun:"description" json:"description,omitempty"`
	Placements  []string `bun:"placements,type:jsonb" json:"placements"`
}

// Cursor is where a list goes on from after this tag.
func (t Tag) Cursor() string { return t.Name }

// described joins the names in a query to their resources, and keeps those of a placement.
func (t Tags) described(ctx context.Context, names *bun.RawQuery, placement string, page paging.Request) ([]Tag, error) {
	tags := []Tag{}
	query := t.DB.NewSelect().TableExpr("(?) tags (name)", names).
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
func (t Tags) List(ctx context.Context, actor access.Actor, placement string, page paging.Request) ([]Tag, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	memberTag, err := t.ownTable(ctx, "member_tag")
	if err != nil {
		return nil, err
	}
	tag, err := t.ownTable(ctx, "tag")
	if err != nil {
		return nil, err
	}
	// The names come from three places. member_tag may have millions of rows and a few tags, so the query steps from one
	// tag to the next. The table tag may have very many, so it gives only a page. A resource describes a tag in any letter
	// case, so it gives the spellings that are held, or its own while nobody holds one.
	return t.described(ctx, t.DB.NewRaw(`
		with recursive given (name) as (
			select min(tag) from ?2 union all select (select min(tag) from ?2 where tag > name) from given where name is not null)
		select name from given
		union (
			select name collate "C" from ?3 where left(name, 255) collate "C" >= left(?0, 255) and name collate "C" > ?0
			order by left(name, 255) collate "C", name collate "C" limit nullif(?1, 0))
		union select coalesce(held.name, resource.name collate "C") from sluice.resource left join lateral (
			select name collate "C" from ?3 where lower(name) = lower(resource.name)
			union select name from given where lower(name collate "default") = lower(resource.name)) held on true
		where kind = 'Tag' and delete_datetime is null`, connect.Text(page.After), page.Limit, memberTag, tag), placement, page)
}

// ownTable returns the quoted name of one of Sluice's record tables, wherever it is. One that waits for its name is empty, so a
// list that draws on several tables shows what the others have.
func (t Tags) ownTable(ctx context.Context, name string) (table bun.Safe, err error) {
	err = t.DB.NewRaw(`select relation::text from sluice.record_table where name = ?`, name).Scan(ctx, &table)
	return table, err
}

// Of returns a member's tags, or those of them that belong in a placement.
func (t Tags) Of(ctx context.Context, actor access.Actor, member Member, placement string, page paging.Request) ([]Tag, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	d, err := dataset.Load(ctx, t.DB, member.Dataset)
	if err != nil {
		return nil, err
	}
	if err := dataset.TagTables(d.Name).Require(ctx, t.DB); err != nil {
		return nil, err
	}
	key := connect.Text(member.Key)
	names := t.DB.NewRaw(`select distinct tag from member_tag where dataset = ? and key = ?`, d.Name, key)
	if tags := dataset.TagType(d.Name); tags != nil {
		names = t.DB.NewRaw(`select tag.name from ? join tag on tag.id = tag_id where ? = ?`, bun.Ident(tags.Name), bun.Ident(tags.Key), key)
	}
	return t.described(ctx, names, placement, page)
}
