// Package browse reads the main tables, for people who look through them.
package browse

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/migrations"
)

const maxWords = 10

// maxSortedMembers is the most members of a tag that a page fetches by their ids and sorts.
const maxSortedMembers = 1000

// Table reads a main table whose rows have the Go type M.
type Table[M any] struct {
	db       *bun.DB
	records  *record.Type
	searched string
}

// Jobs is the table job.
func Jobs(db *bun.DB) Table[Job] {
	return Table[Job]{db, record.Job, "name, company_name, location_name, id"}
}

// Companies is the table company.
func Companies(db *bun.DB) Table[Company] {
	return Table[Company]{db, record.Company, "name, industry"}
}

// Filter selects rows, the last published first. An empty field matches all.
type Filter struct {
	// Search is words that a row's searched columns must all contain, in any letter case.
	Search string
	Tag    string
	paging.Request
}

// requireReadable refuses an actor who may not read, and a database that lacks the tables.
func (t Table[M]) requireReadable(ctx context.Context, actor access.Actor) error {
	if err := actor.Require(access.Viewer); err != nil {
		return err
	}
	return migrations.JobTables.Require(ctx, t.db)
}

func (t Table[M]) query(into any) *bun.SelectQuery {
	return t.db.NewSelect().Model(into).ColumnExpr(`?TableColumns,
		array(select tag.name from ?0 held join tag on tag.id = tag_id where held.?1 = t.id order by seq, tag.name) as tags`,
		bun.Ident(t.records.Tags().Name), bun.Ident(t.records.Tags().Key))
}

// List returns a page of rows.
func (t Table[M]) List(ctx context.Context, actor access.Actor, filter Filter) ([]M, error) {
	if err := t.requireReadable(ctx, actor); err != nil {
		return nil, err
	}
	words := strings.Fields(connect.Text(filter.Search))
	if len(words) > maxWords {
		return nil, fault.Usage.New("a search has at most %d words", maxWords)
	}
	rows := []M{}
	query := filter.Newest(t.query(&rows), "publish_datetime")
	for _, word := range words {
		query.Where("strpos(lower(concat_ws(' ', ?) collate \"default\"), lower(?)) > 0", bun.Safe(t.searched), word)
	}
	if filter.Tag != "" {
		if err := t.narrowToTag(ctx, query, filter.Tag); err != nil {
			return nil, err
		}
	}
	err := query.Scan(ctx)
	return rows, err
}

// narrowToTag keeps the rows that have a tag. No index orders them by date, since the tag and the date are in two tables. For a
// common tag, scanning the newest rows soon fills a page. For a rare tag it would not, and the planner cannot tell that the tag is
// rare, so its members are fetched by their ids.
func (t Table[M]) narrowToTag(ctx context.Context, query *bun.SelectQuery, tag string) error {
	var ids []string
	if err := MembersOf(t.db, t.records.Tags(), tag).Limit(maxSortedMembers+1).Scan(ctx, &ids); err != nil {
		return err
	}
	if len(ids) > maxSortedMembers {
		query.Where("id in (select ? from ? where tag_id = ?)", bun.Ident(t.records.Tags().Key), bun.Ident(t.records.Tags().Name), record.Hash(tag))
		return nil
	}
	query.ModelTableExpr("(select found.* from unnest(?::text[]) key, lateral (select * from ? where id = key offset 0) found) t",
		pgdialect.Array(ids), bun.Ident(t.records.Name))
	return nil
}

// Get returns one row.
func (t Table[M]) Get(ctx context.Context, actor access.Actor, id string) (*M, error) {
	if err := t.requireReadable(ctx, actor); err != nil {
		return nil, err
	}
	row := new(M)
	err := t.query(row).Where("id = ?", connect.Text(id)).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.NotFound.New("there is no %s with the id %s", t.records.Name, id)
	}
	return row, err
}

// MembersOf selects, in order, the keys that hold a tag in job_tag or company_tag. paging.Filter says why it takes an array.
func MembersOf(db bun.IDB, tags *record.Type, tag string) *bun.SelectQuery {
	return db.NewSelect().Table(tags.Name).Column(tags.Key).Where("tag_id = any (array[?])", record.Hash(tag)).Order("tag_id", tags.Key)
}

// Explain says where each of a row's values came from. A company may be given by its name.
func (t Table[M]) Explain(ctx context.Context, actor access.Actor, id string) (e *merge.Explanation, err error) {
	if err := t.requireReadable(ctx, actor); err != nil {
		return nil, err
	}
	keys := []string{connect.Text(strings.TrimSpace(id))}
	if t.records == record.Company {
		keys = append(keys, record.CompanyID(keys[0]))
	}
	err = t.db.RunInTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, `set local timezone = 'UTC'`); err != nil {
			return err
		}
		for _, key := range keys {
			if e, err = merge.Explain(ctx, tx, t.records, key); err != nil || len(e.Sources)+len(e.Tags) > 0 {
				return err
			}
		}
		return fault.NotFound.New("there is no %s with the id %s", t.records.Name, id)
	})
	return e, err
}
