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

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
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
