package console

import (
	"cmp"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/paging"
)

// alarm is something wrong with the whole, and what to do about it.
type alarm struct{ What, Remedy, Command string }

// OverviewPages is the section of the first page.
func OverviewPages(overviews *overview.Service) Section {
	return Section{Routes: []Route{Get("/{$}", access.Viewer, func(v *Visit) error { return overviewPage(v, overviews) }).ForTenants()}}
}

func overviewPage(v *Visit, overviews *overview.Service) error {
	if entries := v.menu.visibleTo(v.Actor); v.Actor.Tenant.Guest() && len(entries) > 0 {
		return v.RedirectOrFail(entries[0].Path, nil)
	}
	data := struct {
		*overview.Overview
		Alarms   []alarm
		Span     overview.Span
		Spans    []overview.Span
		Charts   []chart
		Runs     []ListedRun
		Findings []Finding
	}{Span: overview.Span(cmp.Or(v.Form("span"), "24h")), Spans: overview.Spans()}
	steps, err := overviews.Activity(v.Context, v.Actor, data.Span)
	if err != nil {
		return err
	}
	if data.Overview, err = overviews.Overview(v.Context, v.Actor); err != nil {
		return err
	}
	if data.Runs, err = v.listRuns(runs.RunFilter{Filter: runs.Filter{Request: paging.Request{Limit: 8}}}); err != nil {
		return err
	}
	data.Alarms, data.Charts = alarms(v.Locale, data.Overview), charts(v.Locale, steps)
	for _, condition := range data.Conditions {
		data.Findings = append(data.Findings, findingOf(v, condition))
	}
	return v.Show("overview", v.Say("Overview"), data)
}

func alarms(p *Locale, o *overview.Overview) (found []alarm) {
	if !o.RedisUp {
		found = append(found, alarm{p.Say("Redis is down, full or read-only."), p.Say("Nothing is lost: work goes on when it is back."), "sluice doctor"})
	}
	if o.Workers == 0 {
		found = append(found, alarm{p.Say("No worker is alive."), p.Say("Tasks wait until one starts."), "sluice worker"})
	}
	if o.Schedulers == 0 && o.Schedules > 0 {
		found = append(found, alarm{p.Say("No scheduler is alive."), p.Say("Schedules do not fire until one starts."), "sluice scheduler"})
	}
	for _, queue := range o.Queues {
		if queue.Paused {
			found = append(found, alarm{What: p.Say("The queue %s is paused.", queue.Name), Remedy: p.Say("Resume it below.")})
		} else if queue.Waiting > 0 && queue.Workers == 0 && o.Workers > 0 {
			found = append(found, alarm{What: p.Say("No worker takes the tasks of %s.", queue.Name), Remedy: p.Say("Start a binary that has their handler.")})
		}
	}
	return found
}

// Finding is a condition as a row of the overview.
type Finding struct{ Tone, Badge, Title, Link, Summary, Detail string }

func findingOf(v *Visit, c overview.Condition) Finding {
	for _, section := range v.sections {
		if word := section.Findings[c.Kind]; word != nil {
			return word(v, c)
		}
	}
	return Finding{"warn", "partial", c.Subject, "/", string(c.Kind), c.Detail}
}

func steerQueue(v *Visit) (err error) {
	switch v.Request.PathValue("verb") {
	case "pause":
		_, err = v.Runs.PauseQueue(v.Context, v.Actor, v.Form("queue"))
	case "resume":
		_, err = v.Runs.ResumeQueue(v.Context, v.Actor, v.Form("queue"))
	default:
		err = ErrNoSuchVerb
	}
	return v.RedirectOrFail("/", err)
}
