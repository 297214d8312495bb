package console

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/paging"
)

// alarm is a problem of the whole installation, and its remedy.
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

// chart is bars in a box that is one unit wide for each step and 100 high. Its colours come from the style sheet.
type chart struct {
	Title, Caption, Link string
	Figure, Top          int
	From                 time.Time
	Bars                 []bar
}

type bar struct {
	X     int
	At    time.Time
	Total int
	Parts []part
}

type part struct {
	Tone      string
	Y, Height float64
}

type series struct {
	tone  string
	value func(overview.Step) int
}

func charts(p *Locale, steps []overview.Step) []chart {
	throughput := draw(steps, series{"good", func(s overview.Step) int { return s.OK + s.Partial + s.Failed }})
	throughput.Title, throughput.Caption, throughput.Link = p.Say("Throughput"), p.Say("tasks ended"), "/tasks"

	backlog := draw(steps, series{"busy", func(s overview.Step) int { return s.Peak }})
	backlog.Title, backlog.Caption, backlog.Link = p.Say("Backlog"), p.Say("due or running now"), "/tasks?status=READY"
	backlog.Figure = steps[len(steps)-1].Backlog

	failures := draw(steps, series{"bad", func(s overview.Step) int { return s.Failed }}, series{"warn", func(s overview.Step) int { return s.Partial }})
	failures.Title, failures.Caption, failures.Link = p.Say("Failures"), p.Say("failed or partial"), "/tasks?status=FINISHED_BUT_ERROR"
	return []chart{throughput, backlog, failures}
}

func draw(steps []overview.Step, stacked ...series) chart {
	c := chart{From: steps[0].From, Bars: make([]bar, len(steps))}
	for i, step := range steps {
		c.Bars[i] = bar{X: i, At: step.From}
		for _, s := range stacked {
			c.Bars[i].Total += s.value(step)
		}
		c.Figure, c.Top = c.Figure+c.Bars[i].Total, max(c.Top, c.Bars[i].Total)
	}
	c.Top = roundUp(c.Top)
	for i, step := range steps {
		y := 100.0
		for _, s := range stacked {
			if value := s.value(step); value > 0 {
				height := max(2, math.Round(100*float64(value)/float64(c.Top))) // so that one among thousands still shows
				y -= height
				c.Bars[i].Parts = append(c.Bars[i].Parts, part{s.tone, y, height})
			}
		}
	}
	return c
}

// roundUp returns the least of 5, 10, 20, 50, ... that n fits under.
func roundUp(n int) int {
	for scale := 1; ; scale *= 10 {
		for _, top := range []int{5 * scale, 10 * scale, 20 * scale} {
			if n <= top {
				return top
			}
		}
	}
}
