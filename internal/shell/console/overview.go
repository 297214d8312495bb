package console

import (
	"cmp"
	"net/url"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/platform/paging"
)

// alarm is something wrong with the whole, and what to do about it.
type alarm struct{ What, Remedy, Command string }

func overviewPage(v *visit) error {
	if v.actor.Tenant.Guest() {
		return v.then("/graph", nil)
	}
	data := struct {
		*overview.Overview
		Alarms   []alarm
		Span     overview.Span
		Spans    []overview.Span
		Charts   []chart
		Runs     []listedRun
		Findings []finding
	}{Span: overview.Span(cmp.Or(v.form("span"), "24h")), Spans: overview.Spans()}
	steps, err := v.Overviews.Activity(v.ctx, v.actor, data.Span)
	if err != nil {
		return err
	}
	if data.Overview, err = v.Overviews.Overview(v.ctx, v.actor); err != nil {
		return err
	}
	if data.Runs, err = v.listRuns(work.RunFilter{Filter: work.Filter{Request: paging.Request{Limit: 8}}}); err != nil {
		return err
	}
	data.Alarms, data.Charts = alarms(v.pages, data.Overview), charts(v.pages, steps)
	for _, condition := range data.Conditions {
		data.Findings = append(data.Findings, findingOf(v.pages, condition))
	}
	return v.show("overview", v.pages.say("Overview"), data)
}

func alarms(p *pages, o *overview.Overview) (found []alarm) {
	if !o.RedisUp {
		found = append(found, alarm{p.say("Redis is down, full or read-only."), p.say("Nothing is lost: work goes on when it is back."), "sluice doctor"})
	}
	if o.Workers == 0 {
		found = append(found, alarm{p.say("No worker is alive."), p.say("Tasks wait until one starts."), "sluice worker"})
	}
	if o.Schedulers == 0 && o.Schedules > 0 {
		found = append(found, alarm{p.say("No scheduler is alive."), p.say("Schedules do not fire until one starts."), "sluice scheduler"})
	}
	for _, queue := range o.Queues {
		if queue.Paused {
			found = append(found, alarm{What: p.say("The queue %s is paused.", queue.Name), Remedy: p.say("Resume it below.")})
		} else if queue.Waiting > 0 && queue.Workers == 0 && o.Workers > 0 {
			found = append(found, alarm{What: p.say("No worker takes the tasks of %s.", queue.Name), Remedy: p.say("Start a binary that has their handler.")})
		}
	}
	return found
}

// finding is a condition as a row of the overview.
type finding struct{ Tone, Badge, Title, Link, Summary, Detail string }

func findingOf(p *pages, c overview.Condition) finding {
	count, pipeline, audience := humanize.Comma(c.Count), "pipeline/"+c.Subject, "audience/"+c.Subject
	switch c.Kind {
	case overview.StoppedTables:
		return finding{"bad", "stopped", pipeline, linkTo(pipeline), p.say("tables stopped: %d", c.Count), c.Detail}
	case overview.RowsToReplay:
		return finding{"warn", "rows.rejected", pipeline, linkTo(pipeline) + "/rejected", p.say("rejected rows to replay: %s", count), ""}
	case overview.RetainedWAL:
		return finding{"warn", "Warning", pipeline, linkTo(pipeline), p.say("its slot holds back %s of its source's WAL", size(c.Count)), ""}
	case overview.SourceWarnings:
		return finding{"warn", "Warning", pipeline, linkTo(pipeline), p.say("warnings about its source: %s", count), c.Detail}
	case overview.UnreadableFiles:
		return finding{"bad", "unreadable", p.say("Files"), "/files?state=unreadable", p.say("unreadable files: %s", count), c.Detail}
	case overview.RefusedFiles:
		return finding{"bad", "refused", p.say("Files"), "/files?state=refused", p.say("files with too many rejected rows: %s", count), c.Detail}
	case overview.UnfinishedFiles:
		return finding{"warn", "interrupted", p.say("Files"), "/files?prefix=" + url.QueryEscape(c.Subject), p.say("files left half done: %s", count), c.Detail}
	case overview.RejectedRows:
		return finding{"warn", "rows.rejected", p.say("Files"), "/rejected", p.say("rows rejected in the last 7 days: %s", count), c.Detail}
	case overview.UndeliveredSteps:
		return finding{"warn", "partial", audience, "/deliveries?audience=" + url.QueryEscape(c.Subject), p.say("steps that wait for its next run: %s", count), ""}
	case overview.SkippedFiring:
		return finding{"warn", "missed", c.Subject, "/schedules/" + refPath(c.Subject), p.say("its last firing started no run"), c.Detail}
	case overview.FailedExtractions:
		return finding{"bad", "failed", p.say("Graph tasks"), "/graph?status=failed", p.say("graph tasks failed: %s", count), c.Detail}
	default:
		return finding{"warn", "partial", c.Subject, "/", string(c.Kind), c.Detail}
	}
}

func steerQueue(v *visit) (err error) {
	switch v.r.PathValue("verb") {
	case "pause":
		_, err = v.Work.PauseQueue(v.ctx, v.actor, v.form("queue"))
	case "resume":
		_, err = v.Work.ResumeQueue(v.ctx, v.actor, v.form("queue"))
	default:
		err = errNoSuchVerb
	}
	return v.then("/", err)
}

func auditPage(v *visit) error {
	entries, err := v.Audit.List(v.ctx, v.actor, access.Filter{Actor: v.form("actor"), Action: v.form("action"), Target: v.form("target"), Request: v.page()})
	return showList(v, "audit", "Audit log", entries, err)
}
