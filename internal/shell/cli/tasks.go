package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

func (a *app) task() *cobra.Command {
	show := &cobra.Command{
		Use: "show TASK_ID", Short: "Show a task and its attempts", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error { return a.showTask(ctx, args[0]) }),
	}
	retry := &cobra.Command{Use: "retry TASK_ID", Short: "Try again, now, a task that failed or was cancelled", Args: takes(1, 1)}
	return family("task", "Look at, enqueue, cancel and retry tasks", a.taskList(), show, a.taskEnqueue(),
		a.cancel("cancel TASK_ID", "Cancel a task and all that it spawned", (*work.Service).CancelTask),
		a.startsTask(retry, func(ctx context.Context, args []string) (*work.Detail, error) {
			return a.Work.RetryTask(ctx, a.actor, args[0])
		}))
}

func (a *app) taskList() *cobra.Command {
	var filter work.TaskFilter
	command := &cobra.Command{
		Use: "list", Short: "List tasks, the newest first", Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, _ []string) error {
			if upper := strings.ToUpper(filter.Type); a.Engine.Builtin(upper) && !a.Engine.Handles(filter.Type) {
				filter.Type = upper
			}
			read := func() ([]models.Task, error) { return a.Work.Tasks(ctx, a.actor, filter) }
			return showList(a, "tasks", &filter.Request, read, func(p *page, tasks []models.Task) {
				rows := make([][]any, len(tasks))
				for i, t := range tasks {
					rows[i] = []any{t.ID, t.Type, state(t.Status), t.Attempts, t.Created, clip(line(t.Summary), 48), clip(line(t.Error), 80)}
				}
				p.table("ID TYPE STATUS ATTEMPTS CREATED SUMMARY ERROR", rows)
			})
		}),
	}
	a.filterFlags(command, &filter.Filter)
	flags := command.Flags()
	flags.StringVar(&filter.Type, "type", "", "only those of this `TYPE`, such as JOB_DATA_DOWNLOAD")
	flags.StringVar(&filter.RunID, "run", "", "only those of the run `RUN_ID`")
	flags.Var(oneOf("STATUS", &filter.Status, models.Statuses()), "status", "only those that are "+anyOf(models.Statuses()))
	return command
}

func (a *app) showTask(ctx context.Context, id string) error {
	task, err := a.Work.Task(ctx, a.actor, id)
	if err != nil {
		return err
	}
	return a.show(task, func(p *page) { p.task(task) })
}

func (p *page) task(t *work.Detail) {
	p.say(t.Type, "is", state(t.Status))
	p.field("task", t.ID)
	p.field("summary", t.Summary)
	p.field("outcome", state(t.Outcome))
	p.field("resource", t.Resource)
	p.field("run", t.RunID)
	p.field("parent", t.ParentID)
	p.field("retry", t.RetriedAs)
	p.field("created", t.Created)
	if !t.Status.Ended() && t.Status != models.Running {
		p.field("due", t.Due)
	}
	p.field("counted", counted(t.Counters))
	p.field("args", clip(string(t.Args), 400))
	if len(t.History) > 0 {
		p.say()
	}
	for _, attempt := range t.History {
		p.attempt("-", attempt)
	}
}

func (a *app) taskEnqueue() *cobra.Command {
	var (
		request        worker.Request
		arguments      string
		delay, timeout timing.Duration
		retry          worker.Retry
	)
	command := &cobra.Command{
		Use: "enqueue TYPE [ARGS]", Short: "Create a task of one of your own types, with JSON as its arguments", Args: takes(1, 2),
		Example: `  sluice task enqueue greet '{"names": ["Ada"]}' --delay 10m --detach`,
	}
	flags := command.Flags()
	flags.StringVar(&arguments, "args", "", "the task's arguments as `JSON`, in place of ARGS")
	flags.Var(text("DURATION", &delay), "delay", "how long it waits before it may start, such as 10m")
	flags.Var(text("DURATION", &timeout), "timeout", "how long one attempt may take (default 1h)")
	flags.IntVar(&request.Priority, "priority", 0, fmt.Sprintf("`N` from %d to %d, the most urgent", engine.MinPriority, engine.MaxPriority))
	flags.IntVar(&retry.Max, "retries", engine.DefaultRetries, "make up to `N` attempts after the first")
	flags.StringVar(&request.UniqueKey, "unique-key", "", "create nothing while a task of this type and `KEY` has not ended")
	flags.StringVar(&request.Summary, "summary", "", "a `LINE` that tells it from others in lists")
	return a.startsTask(command, func(ctx context.Context, args []string) (*work.Detail, error) {
		given, err := either(optional(args[1:]), "ARGS", arguments, "args")
		if err != nil {
			return nil, err
		}
		var checked json.RawMessage
		if err := json.Unmarshal([]byte(cmp.Or(given, "null")), &checked); err != nil {
			return nil, fault.Usage.New(`the arguments are not JSON such as '{"names": ["Ada"]}': %w`, err)
		}
		request.Type, request.Args, request.Retry = args[0], checked, &retry
		request.Delay, request.Timeout = delay.Value(), timeout.Value()
		task, err := a.Work.Enqueue(ctx, a.actor, request)
		if fault.KindOf(err) == fault.Invalid { // all of the request came from the command line
			err = fault.Usage.New("%w", err)
		}
		return task, err
	})
}

// startsTask is starts for a command whose result is one task.
func (a *app) startsTask(command *cobra.Command, start func(ctx context.Context, args []string) (*work.Detail, error)) *cobra.Command {
	return a.enqueues(command, func(ctx context.Context, args []string) error {
		task, err := start(ctx, args)
		if err != nil {
			return err
		}
		if task.Duplicate {
			a.note("Nothing was enqueued: this task has the same unique key, and has not ended.")
		}
		if task.Duplicate || task.RunID == "" {
			return errors.Join(a.show(task, func(p *page) { p.task(task) }), a.warnIfAbsent(ctx, models.WorkerRole, noWorker))
		}
		report, err := a.Work.Report(ctx, a.actor, task.RunID)
		if err != nil {
			return err
		}
		run, err := a.await(ctx, report.Run)
		if err == nil {
			err = a.showTask(ctx, task.ID)
		}
		if err != nil {
			return err
		}
		return cmp.Or(a.finishCaused(ctx), a.verdict(run))
	})
}
