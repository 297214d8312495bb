package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/models"
)

func (a *api) notices() {
	type filter struct {
		Paged
		Unread bool `query:"unread"`
	}
	type upTo struct {
		ID string `query:"up_to" doc:"The newest notice to mark. Left out, all are."`
	}
	add(a, route{id: "list-notices", pattern: "GET /inbox", summary: "List the inbox's notices, the newest first", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.Notice], error) {
			notices, err := a.Notices.Inbox(ctx, actor, notice.Filter{Unread: in.Unread, Request: in.request()})
			return pageOf(in.Paged, notices, err)
		})
	add(a, route{id: "read-notices", pattern: "POST /inbox/read", summary: "Mark notices as read", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *upTo) (notice.Marked, error) {
			return a.Notices.MarkRead(ctx, actor, in.ID)
		})
	starts(a, route{id: "test-channel", pattern: "POST /channels/{name}/test", summary: "Send a notice on a channel, once", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByName) (*models.Run, error) {
			return a.Notices.Test(ctx, actor, in.Name)
		})
}
