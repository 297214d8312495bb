package handlers

import (
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/worker"
)

// Notify handles NOTICE_SEND: it sends one notice on one channel.
func Notify(notices *notice.Service) worker.Handler {
	return handle(notice.Task, notices.Send)
}
