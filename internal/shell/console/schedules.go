package console

import (
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/firing"
)

const comingShown = 8

func schedulesPage(v *visit) error {
	all, err := v.Firings.Schedules(v.ctx, v.actor, v.page())
	return showList(v, "schedules", "Schedules", all, err)
}

func schedulePage(v *visit) error {
	outlook, err := v.Firings.Next(v.ctx, v.actor, v.ref(), "", comingShown)
	if err != nil {
		return err
	}
	firings, err := v.Firings.Firings(v.ctx, v.actor, v.ref(), v.page())
	if err != nil {
		return err
	}
	return v.show("schedule", outlook.Resource, struct {
		list[models.Firing]
		*firing.Outlook
	}{listOf(v, firings), outlook})
}

func steerSchedule(v *visit) (err error) {
	switch v.r.PathValue("verb") {
	case "pause":
		_, err = v.Resources.Pause(v.ctx, v.actor, v.ref())
	case "resume":
		_, err = v.Resources.Resume(v.ctx, v.actor, v.ref())
	case "backfill":
		_, err = v.Firings.Backfill(v.ctx, v.actor, v.ref(), firing.Backfill{
			From: timing.Moment(v.form("from")), To: timing.Moment(v.form("to")), Force: v.form("force") != "",
		})
	default:
		return errNoSuchVerb
	}
	return v.then("/schedules/"+refPath(v.ref()), err)
}

func inboxPage(v *visit) error {
	notices, err := v.Notices.Inbox(v.ctx, v.actor, notice.Filter{Request: v.page()})
	return showList(v, "inbox", "Inbox", notices, err)
}

func markRead(v *visit) error {
	_, err := v.Notices.MarkRead(v.ctx, v.actor, v.form("up-to"))
	return v.then("/inbox", err)
}
