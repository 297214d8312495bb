package console

import "github.com/sluice/sluice/internal/core/notice"

func inboxPage(v *Visit) error {
	notices, err := v.Notices.Inbox(v.Context, v.Actor, notice.Filter{Request: v.Paging()})
	return ShowList(v, "inbox", "Inbox", notices, err)
}

func markRead(v *Visit) error {
	_, err := v.Notices.MarkRead(v.Context, v.Actor, v.Form("up-to"))
	return v.RedirectOrFail("/inbox", err)
}
