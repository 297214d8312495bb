package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/paging"
)

type search struct {
	Paged
	Search string `query:"search" doc:"Words that the names must all hold."`
	Tag    string `query:"tag"`
}

func table[M paging.Cursored](a *api, of *record.Type, many string, t browse.Table[M]) {
	one := of.Name
	add(a, route{id: "list-" + many, pattern: "GET /" + many, summary: "List " + many + ", the last published first", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *search) (Page[M], error) {
			rows, err := t.List(ctx, actor, browse.Filter{Search: in.Search, Tag: in.Tag, Request: in.request()})
			return pageOf(in.Paged, rows, err)
		})
	add(a, route{id: "get-" + one, pattern: "GET /" + many + "/{id}", summary: "Get a " + one, role: access.Viewer}, byID(t.Get))
	add(a, route{id: "explain-" + one, pattern: "GET /" + many + "/{id}/explain", summary: "Say which source gave each value, and why", role: access.Viewer},
		byID(t.Explain))
	edits(a, of, many, t)
}

func (a *api) records() {
	table(a, record.Job, "jobs", a.Jobs)
	table(a, record.Company, "companies", a.Companies)

	type tags struct {
		Paged
		Placement string `query:"placement"`
	}
	type members struct {
		Paged
		Tag     string `path:"tag"`
		Dataset string `query:"dataset"`
	}
	type tagsOf struct {
		Paged
		Dataset   string `path:"dataset"`
		Key       string `path:"key"`
		Placement string `query:"placement"`
	}
	add(a, route{id: "list-tags", pattern: "GET /tags", summary: "List the tags that are held or described", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *tags) (Page[browse.Tag], error) {
			found, err := a.Tags.List(ctx, actor, in.Placement, in.request())
			return pageOf(in.Paged, found, err)
		})
	add(a, route{id: "list-tag-members", pattern: "GET /tags/{tag}/members", summary: "List those who hold a tag", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *members) (Page[browse.Member], error) {
			found, err := a.Tags.Members(ctx, actor, in.Tag, in.Dataset, in.request())
			return pageOf(in.Paged, found, err)
		})
	add(a, route{
		id: "list-member-tags", pattern: "GET /datasets/{dataset}/members/{key}/tags", summary: "List a member's tags, for a placement", role: access.Viewer,
	}, func(ctx context.Context, actor access.Actor, in *tagsOf) (Page[browse.Tag], error) {
		found, err := a.Tags.Of(ctx, actor, browse.Member{Dataset: in.Dataset, Key: in.Key}, in.Placement, in.request())
		return pageOf(in.Paged, found, err)
	})
}
