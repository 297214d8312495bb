package console

import (
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/firing"
)

const maxFireTimesShown = 8

func (p schedulePages) schedulesPage(v *Visit) error {
	all, err := p.Firings.Schedules(v.Context, v.Actor, v.Paging())
	return ShowList(v, "schedules", "Schedules", all, err)
}

func (p schedulePages) schedulePage(v *Visit) error {
	outlook, err := p.Firings.Next(v.Context, v.Actor, v.ref(), "", maxFireTimesShown)
	if err != nil {
		return err
	}
	firings, err := p.Firings.Firings(v.Context, v.Actor, v.ref(), v.Paging())
	if err != nil {
		return err
	}
	return v.Show("schedule", outlook.Resource, struct {
		List[models.Firing]
		*firing.Outlook
	}{ListOf(v, firings), outlook})
}

func (p schedulePages) scheduleAction(v *Visit) (err error) {
	switch v.Request.PathValue("verb") {
	case "pause":
		_, err = v.Resources.Pause(v.Context, v.Actor, v.ref())
	case "resume":
		_, err = v.Resources.Resume(v.Context, v.Actor, v.ref())
	case "backfill":
		_, err = p.Firings.Backfill(v.Context, v.Actor, v.ref(), firing.Backfill{
			From: timing.Moment(v.Form("from")), To: timing.Moment(v.Form("to")), Force: v.Form("force") != "",
		})
	default:
		return ErrNoSuchVerb
	}
	return v.RedirectOrFail("/schedules/"+RefPath(v.ref()), err)
}

type schedulePages struct{ Firings *firing.Service }

// SchedulePages is the section of schedules and their firings.
func SchedulePages(firings *firing.Service) Section {
	p := schedulePages{firings}
	return Section{
		Routes: []Route{
			Get("/schedules", access.Viewer, p.schedulesPage),
			Get("/schedules/{kind}/{name}", access.Viewer, p.schedulePage),
			Post("/schedules/{kind}/{name}/{verb}", access.Operator, SmallFormBytes, p.scheduleAction),
		},
		Menu: []MenuEntry{{Group: WorkMenu, Order: 30, Path: "/schedules", Title: "Schedules"}},
		Findings: map[overview.ConditionKind]func(*Visit, overview.Condition) Finding{
			firing.Skipped: func(v *Visit, c overview.Condition) Finding {
				return Finding{"warn", "missed", c.Subject, "/schedules/" + RefPath(c.Subject), v.Say("its last firing started no run"), c.Detail}
			},
		},
	}
}
