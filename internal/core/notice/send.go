package notice

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const (
	sendTimeout = 10 * time.Second
	// With the engine's backoff, these take a little over an hour.
	sendRetries      = 15
	maxProblemsShown = 5
)

// Task is the type of the task that sends one notice on one channel.
const Task = worker.Type[models.Notice](handlers.NoticeSend)

// Service has the operations and the task of this package.
type Service struct {
	DB        *bun.DB
	Engine    *engine.Engine
	Runs      *runs.Service
	Resources *resource.Store
	Sender    channel.Sender
	// PublicURL is the console's address, which notices link to. It may be empty.
	PublicURL string
}

func request(notice models.Notice) worker.Request {
	return Task.Request(notice, worker.WithSummary(notice.Channel+": "+notice.Title), worker.WithPriority(1),
		worker.WithTimeout(sendTimeout), worker.WithRetry(worker.Retry{Max: sendRetries}))
}

// Send makes one attempt to send a notice. It reads the channel's current spec, so fixing a channel fixes the notices that wait for
// it.
func (s *Service) Send(ctx context.Context, task worker.Task, notice models.Notice) error {
	spec, err := resource.Load[channel.Spec](ctx, s.DB, channel.KindName, notice.Channel)
	if err != nil {
		return err
	}
	if notice.RunID != "" { // read here, since the run ended before its last task's error was written
		report, err := s.Runs.Report(ctx, access.Actor{Role: access.Viewer}, notice.RunID)
		if err != nil && fault.KindOf(err) != fault.NotFound {
			return err
		} else if err == nil {
			notice.Detail = describe(report)
		}
	}
	if !spec.Inbox() {
		notice.Link = s.link(notice)
		return engine.WaitOn(ctx, "channel/"+notice.Channel, func() error { return s.Sender.Send(ctx, spec, notice) })
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		_, err := tx.NewInsert().Model(&notice).Ignore().Returning("NULL").Exec(ctx)
		return err
	})
}

func (s *Service) link(notice models.Notice) string {
	if s.PublicURL == "" {
		return ""
	}
	link, _ := url.JoinPath(s.PublicURL, PageOf(notice)) // the settings have checked it
	return link
}

// PageOf is the path of the console's page that a notice is about.
func PageOf(notice models.Notice) string {
	switch {
	case notice.RunID != "":
		return "/runs/" + notice.RunID
	case notice.Occasion == models.OnTest:
		return "/resources/" + notice.Resource
	default:
		return "/schedules/" + notice.Resource
	}
}

func describe(r *runs.Report) string {
	lines := []string{fmt.Sprintf("The run %s ended as %s.", r.ID, r.Status)}
	if section, ok := r.Section.(RunSection); ok {
		lines = append(lines, section.NoticeLines(r)...)
	}
	for _, problem := range r.Problems[:min(len(r.Problems), maxProblemsShown)] {
		cause, _, _ := strings.Cut(problem.Error, "\n")
		lines = append(lines, cmp.Or(problem.Summary, problem.Type)+": "+cause)
	}
	if len(r.Problems) > maxProblemsShown {
		lines = append(lines, "And more: `sluice runs show "+r.ID+"`")
	}
	return strings.Join(lines, "\n")
}

// Test starts a run that sends a notice on a channel, once.
func (s *Service) Test(ctx context.Context, actor access.Actor, name string) (run *models.Run, err error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		r, err := s.Resources.Find(ctx, tx, channel.KindName+"/"+name)
		if err != nil {
			return err
		}
		task := request(models.Notice{
			ID: models.NewID(), Channel: r.Name, Occasion: models.OnTest, Resource: r.Ref(), Created: time.Now(),
			Title: "a test of " + r.Ref(), Detail: actor.Name + " asked for this test.",
		})
		task.Retry.Max = 0
		run, err = tx.StartRun(ctx, engine.RunRequest{Resource: r.Ref(), Trigger: models.Manual, Actor: actor.Name, Tasks: []worker.Request{task}})
		if err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "channel.test", r.Ref())
	})
	return run, err
}

// RunSection is a runs.Section that adds lines to the notices about its run.
type RunSection interface{ NoticeLines(*runs.Report) []string }
