package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/models"
)

func (a noticeRoutes) notices() {
	type filter struct {
		Paged
		Unread bool `query:"unread"`
	}
	type upTo struct {
		ID string `query:"up_to" doc:"The newest notice to mark. Left out, all are."`
	}
	Add(a.Router, Route{ID: "list-notices", Pattern: "GET /inbox", Summary: "List the inbox's notices, the newest first", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.Notice], error) {
			notices, err := a.Notices.Inbox(ctx, actor, notice.Filter{Unread: in.Unread, Request: in.Request()})
			return PageOf(in.Paged, notices, err)
		})
	Add(a.Router, Route{ID: "read-notices", Pattern: "POST /inbox/read", Summary: "Mark notices as read", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *upTo) (notice.Marked, error) {
			return a.Notices.MarkRead(ctx, actor, in.ID)
		})
	AddStart(a.Router, Route{ID: "test-channel", Pattern: "POST /channels/{name}/test", Summary: "Send a notice on a channel, once", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByName) (*models.Run, error) {
			return a.Notices.Test(ctx, actor, in.Name)
		})
}

type noticeRoutes struct {
	*Router
	Notices *notice.Service
}

// NoticeRoutes adds the routes for channels and the inbox.
func NoticeRoutes(notices *notice.Service) func(*Router) {
	return func(a *Router) { noticeRoutes{a, notices}.notices() }
}
