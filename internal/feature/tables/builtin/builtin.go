// Package builtin offers the tables job and company as the datasets jobs and companies.
//
// An audience that tags their members is one more contributor to job_tag or company_tag.
package builtin

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/migrations"
)

// companyTagsField is the list field of jobs that has their company's tags.
const companyTagsField = "company_tags"

var datasetTypes = map[string]*record.Type{"jobs": record.Job, "companies": record.Company}

// TypeOf returns the record type of a built-in dataset, or nil.
func TypeOf(name string) *record.Type { return datasetTypes[strings.ToLower(name)] }

type provider []*dataset.Builtin

// New returns the provider of the two datasets.
func New(db *bun.DB) dataset.Provider {
	jobs, companies := newDataset("jobs"), newDataset("companies")
	jobs.TagLists = append(jobs.TagLists, dataset.TagList{Field: companyTagsField, Item: "tag.name", From: `company_tag held join tag on tag.id = held.tag_id ` +
		`where held.company_id = encode(sha256(convert_to(translate(t.company_name, '（）', '()'), 'UTF8')), 'hex')`})
	jobs.Summary = func(ctx context.Context, actor access.Actor, key string) (dataset.Summary, error) {
		job, err := browse.Jobs(db).Get(ctx, actor, key)
		if err != nil {
			return dataset.Summary{}, err
		}
		return dataset.Summary{Name: text(job.Name), Detail: text(job.CompanyName), Link: "/jobs/" + url.PathEscape(key)}, nil
	}
	companies.Summary = func(ctx context.Context, actor access.Actor, key string) (dataset.Summary, error) {
		company, err := browse.Companies(db).Get(ctx, actor, key)
		if err != nil {
			return dataset.Summary{}, err
		}
		return dataset.Summary{Name: company.Name, Detail: text(company.Industry), Link: "/companies/" + url.PathEscape(key)}, nil
	}
	return provider{jobs, companies}
}

func text(value *string) string { return *cmp.Or(value, new("")) }

func newDataset(name string) *dataset.Builtin {
	t := TypeOf(name)
	return &dataset.Builtin{
		Name: name, Table: t.Name, Key: "id", Tags: tagStore{t.Tags()},
		TagLists: []dataset.TagList{{
			Field: dataset.TagsField, Item: "tag.name", From: fmt.Sprintf(`%s held join tag on tag.id = held.tag_id where held.%s = t.id`, t.Tags().Name, t.Key),
		}},
		Label: func(language, field string) string { return Label(language, name, field) },
		Export: func(ctx context.Context, snapshot *export.Snapshot, keys string, args ...any) error {
			return exporter.Records(ctx, snapshot, t, "key in ("+keys+")", args...)
		},
	}
}

// Label returns a field's display name. In Chinese that is the header that files have for it.
func Label(language, name, field string) string {
	if language != "zh-Hans" {
		return field
	}
	for _, column := range TypeOf(name).Columns {
		if column.Name == field {
			return column.Label()
		}
	}
	return cmp.Or(map[string]string{dataset.TagsField: "标签", companyTagsField: "公司标签"}[field], field)
}

func (p provider) Find(_ context.Context, _ bun.IDB, name string) (found *dataset.Builtin, err error) {
	if at := slices.IndexFunc(p, func(b *dataset.Builtin) bool { return b.Name == name }); at >= 0 {
		found = p[at]
	}
	return found, nil
}

func (p provider) List(context.Context, bun.IDB) ([]*dataset.Builtin, error) { return p, nil }

func (provider) TagNames(ctx context.Context, db bun.IDB) (bun.Safe, error) {
	return migrations.RecordTable(ctx, db, "tag")
}

// tagStore is the dataset.TagStore of job_tag or company_tag.
type tagStore struct{ tags *record.Type }

// uriOf returns the URI of an audience's tags. It cannot clash with a person's, whose name would have its colon escaped.
func uriOf(audience string) string { return "data://audience:" + audience + "@system-audience" }

func (s tagStore) Table() string { return s.tags.Name }

func (tagStore) Group() migrations.Group { return migrations.JobTables }

func (s tagStore) Give(ctx context.Context, conn *pgx.Conn, audience, tag string, keys []string) error {
	return merge.Tag(ctx, conn, s.tags, uriOf(audience), tag, keys)
}

func (s tagStore) Take(ctx context.Context, conn *pgx.Conn, audience, tag string, keys []string) error {
	return merge.Untag(ctx, conn, s.tags, uriOf(audience), tag, keys)
}

func (s tagStore) TakeAll(ctx context.Context, conn *pgx.Conn, audience string) error {
	var keys []string
	query := fmt.Sprintf(`select array(select distinct %s::text from %s where uri = $1)`, s.tags.Key, s.tags.SourceTable())
	if err := conn.QueryRow(ctx, query, uriOf(audience)).Scan(&keys); err != nil {
		return err
	}
	return merge.Remove(ctx, conn, s.tags, uriOf(audience), keys)
}

func (s tagStore) Of(db bun.IDB, key string) *bun.RawQuery {
	return db.NewRaw(`select tag.name from ? join tag on tag.id = tag_id where ? = ?`, bun.Ident(s.tags.Name), bun.Ident(s.tags.Key), key)
}

func (s tagStore) Members(db bun.IDB, tag, after string) *bun.SelectQuery {
	query := browse.MembersOf(db, s.tags, tag)
	if after != "" {
		query.Where("? > ?", bun.Ident(s.tags.Key), after)
	}
	return query
}
