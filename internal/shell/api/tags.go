package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/tag"
)

// TagRoutes adds the routes that list tags and their members.
func TagRoutes(a *Router, service *tag.Service) {
	NameSchema[tag.Tag](a, "BrowseTag")
	NameSchema[tag.Member](a, "BrowseMember")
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
	Add(a, Route{ID: "list-tags", Pattern: "GET /tags", Summary: "List the tags that are held or described", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *tags) (Page[tag.Tag], error) {
			found, err := service.List(ctx, actor, in.Placement, in.Request())
			return PageOf(in.Paged, found, err)
		})
	Add(a, Route{ID: "list-tag-members", Pattern: "GET /tags/{tag}/members", Summary: "List those who hold a tag", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *members) (Page[tag.Member], error) {
			found, err := service.Members(ctx, actor, in.Tag, in.Dataset, in.Request())
			return PageOf(in.Paged, found, err)
		})
	Add(a, Route{
		ID: "list-member-tags", Pattern: "GET /datasets/{dataset}/members/{key}/tags", Summary: "List a member's tags, for a placement", Role: access.Viewer,
	}, func(ctx context.Context, actor access.Actor, in *tagsOf) (Page[tag.Tag], error) {
		found, err := service.Of(ctx, actor, tag.Member{Dataset: in.Dataset, Key: in.Key}, in.Placement, in.Request())
		return PageOf(in.Paged, found, err)
	})
}
