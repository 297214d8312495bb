package notice

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// Filter picks notices of the inbox.
type Filter struct {
	Unread bool
	paging.Request
}

// Inbox lists the notices that channels of the type inbox were sent, the newest first. A team shares one.
func (s *Service) Inbox(ctx context.Context, actor access.Actor, filter Filter) ([]models.Notice, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	notices := []models.Notice{}
	query := s.DB.NewSelect().Model(&notices)
	if filter.Unread {
		query.Where("read_datetime is null")
	}
	err := filter.Newest(query, "create_datetime").Scan(ctx)
	return notices, err
}

// Unread counts the notices that nobody has marked as read.
func (s *Service) Unread(ctx context.Context, actor access.Actor) (n int, err error) {
	if err := actor.Require(access.Viewer); err != nil {
		return 0, err
	}
	err = s.DB.NewRaw(`select count(*) from sluice.notice where read_datetime is null`).Scan(ctx, &n)
	return n, err
}

// Marked is the result of MarkRead.
type Marked struct {
	Notices int64 `json:"notices"`
}

// MarkRead marks the notice of that id and all older ones, or every notice for "".
func (s *Service) MarkRead(ctx context.Context, actor access.Actor, upTo string) (marked Marked, err error) {
	if err := actor.Require(access.Operator); err != nil {
		return marked, err
	}
	err = s.DB.NewRaw(`
		with marked as (
			update sluice.notice set read_datetime = now()
			where read_datetime is null and (?0 = '' or create_datetime <= (select create_datetime from sluice.notice where id = ?0)) returning id)
		select count(*) from marked`, connect.Text(upTo)).Scan(ctx, &marked.Notices)
	return marked, err
}
