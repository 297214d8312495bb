package handlers

import (
	"context"

	"github.com/sluice/sluice/internal/notice"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// Notify handles NOTICE_SEND: it sends one notice on one channel.
func Notify(notices *notice.Service) worker.Handler {
	return notice.Task.Handler(func(ctx context.Context, task worker.Task, n models.Notice) error {
		return judged(notices.Send(ctx, task, n))
	})
}
