package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/models"
)

// NoticeRoutes adds the routes for channels and the inbox.
func NoticeRoutes(a *Router, notices *notice.Service) {
	type filter struct {
		Paged
		Unread bool `query:"unread"`
	}
	type upTo struct {
		ID string `query:"up_to" doc:"The newest notice to mark. Left out, all are."`
	}
	Add(a, Route{ID: "list-notices", Pattern: "GET /inbox", Summary: "List the inbox's notices, the newest first", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.Notice], error) {
			found, err := notices.Inbox(ctx, actor, notice.Filter{Unread: in.Unread, Request: in.Request()})
			return PageOf(in.Paged, found, err)
		})
	Add(a, Route{ID: "read-notices", Pattern: "POST /inbox/read", Summary: "Mark notices as read", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *upTo) (notice.Marked, error) {
			return notices.MarkRead(ctx, actor, in.ID)
		})
	AddStart(a, Route{ID: "test-channel", Pattern: "POST /channels/{name}/test", Summary: "Send a notice on a channel, once", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByName) (*models.Run, error) {
			return notices.Test(ctx, actor, in.Name)
		})
}
