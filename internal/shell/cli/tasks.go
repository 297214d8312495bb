package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

func (a *App) task() *cobra.Command {
	show := &cobra.Command{
		Use: "show TASK_ID", Short: "Show a task and its attempts", Args: TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error { return a.showTask(ctx, args[0]) }),
	}
	retry := &cobra.Command{Use: "retry TASK_ID", Short: "Try again, now, a task that failed or was cancelled", Args: TakesArgs(1, 1)}
	return Parent("task", "Look at, enqueue, cancel and retry tasks", a.taskList(), show, a.taskEnqueue(),
		a.cancel("cancel TASK_ID", "Cancel a task and all that it spawned", (*runs.Service).CancelTask),
		a.startsTask(retry, func(ctx context.Context, args []string) (*runs.Detail, error) {
			return a.Runs.RetryTask(ctx, a.Actor, args[0])
		}))
}

func (a *App) taskList() *cobra.Command {
	var filter runs.TaskFilter
	command := &cobra.Command{
		Use: "list", Short: "List tasks, the newest first", Args: TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			if upper := strings.ToUpper(filter.Type); a.Engine.Builtin(upper) && !a.Engine.Handles(filter.Type) {
				filter.Type = upper
			}
			read := func() ([]models.Task, error) { return a.Runs.Tasks(ctx, a.Actor, filter) }
			return showTable(a, "tasks", &filter.Request, read, "ID TYPE STATUS ATTEMPTS CREATED SUMMARY ERROR", func(t models.Task) []any {
				return []any{t.ID, t.Type, Status(t.Status), t.Attempts, t.Created, Truncate(OneLine(t.Summary), 48), Truncate(OneLine(t.Error), 80)}
			})
		}),
	}
	a.filterFlags(command, &filter.Filter)
	flags := command.Flags()
	flags.StringVar(&filter.Type, "type", "", "only those of this `TYPE`, such as JOB_DATA_DOWNLOAD")
	flags.StringVar(&filter.RunID, "run", "", "only those of the run `RUN_ID`")
	flags.Var(ChoiceFlag("STATUS", &filter.Status, models.Statuses()), "status", "only those that are "+fault.ListChoices(models.Statuses()))
	return command
}

func (a *App) showTask(ctx context.Context, id string) error {
	task, err := a.Runs.Task(ctx, a.Actor, id)
	if err != nil {
		return err
	}
	return a.Show(task, func(p *Page) { p.task(task) })
}

func (p *Page) task(t *runs.Detail) {
	p.Line(t.Type, "is", Status(t.Status))
	p.Field("task", t.ID)
	p.Field("summary", t.Summary)
	p.Field("outcome", Status(t.Outcome))
	p.Field("resource", t.Resource)
	p.Field("run", t.RunID)
	p.Field("parent", t.ParentID)
	p.Field("retry", t.RetriedAs)
	p.Field("created", t.Created)
	if !t.Status.Ended() && t.Status != models.Running {
		p.Field("due", t.Due)
	}
	p.Field("counted", formatCounters(t.Counters))
	p.Field("args", Truncate(string(t.Args), 400))
	if len(t.History) > 0 {
		p.Line()
	}
	for _, attempt := range t.History {
		p.attempt("-", attempt)
	}
}

func (a *App) taskEnqueue() *cobra.Command {
	var (
		request        worker.Request
		arguments      string
		delay, timeout timing.Duration
		retry          worker.Retry
	)
	command := &cobra.Command{
		Use: "enqueue TYPE [ARGS]", Short: "Create a task of one of your own types, with JSON as its arguments", Args: TakesArgs(1, 2),
		Example: `  sluice task enqueue greet '{"names": ["Ada"]}' --delay 10m --detach`,
	}
	flags := command.Flags()
	flags.StringVar(&arguments, "args", "", "the task's arguments as `JSON`, in place of ARGS")
	flags.Var(TextFlag("DURATION", &delay), "delay", "how long it waits before it may start, such as 10m")
	flags.Var(TextFlag("DURATION", &timeout), "timeout", "how long one attempt may take (default 1h)")
	flags.IntVar(&request.Priority, "priority", 0, fmt.Sprintf("`N` from %d to %d, the most urgent", engine.MinPriority, engine.MaxPriority))
	flags.IntVar(&retry.Max, "retries", engine.DefaultRetries, "make up to `N` attempts after the first")
	flags.StringVar(&request.UniqueKey, "unique-key", "", "create nothing while a task of this type and `KEY` has not ended")
	flags.StringVar(&request.Summary, "summary", "", "a `LINE` that tells it from others in lists")
	return a.startsTask(command, func(ctx context.Context, args []string) (*runs.Detail, error) {
		given, err := ArgOrFlag(OptionalArg(args[1:]), "ARGS", arguments, "args")
		if err != nil {
			return nil, err
		}
		var checked json.RawMessage
		if err := json.Unmarshal([]byte(cmp.Or(given, "null")), &checked); err != nil {
			return nil, fault.Usage.New(`the arguments are not JSON such as '{"names": ["Ada"]}': %w`, err)
		}
		request.Type, request.Args, request.Retry = args[0], checked, &retry
		request.Delay, request.Timeout = delay.Value(), timeout.Value()
		task, err := a.Runs.Enqueue(ctx, a.Actor, request)
		if fault.KindOf(err) == fault.Invalid { // all of the request came from the command line
			err = fault.Usage.New("%w", err)
		}
		return task, err
	})
}

// startsTask is StartsRun for a command whose result is one task.
func (a *App) startsTask(command *cobra.Command, start func(ctx context.Context, args []string) (*runs.Detail, error)) *cobra.Command {
	return a.Enqueues(command, func(ctx context.Context, args []string) error {
		task, err := start(ctx, args)
		if err != nil {
			return err
		}
		if task.Duplicate {
			a.Note("Nothing was enqueued: this task has the same unique key, and has not ended.")
		}
		if task.Duplicate || task.RunID == "" {
			return errors.Join(a.Show(task, func(p *Page) { p.task(task) }), a.warnIfAbsent(ctx, models.WorkerRole, noWorker))
		}
		report, err := a.Runs.Report(ctx, a.Actor, task.RunID)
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
		return cmp.Or(a.finishCaused(ctx), a.RunError(run))
	})
}

func (a *App) queue() *cobra.Command {
	command := func(use, short string, most int, operation func(context.Context, string) ([]runs.Queue, error)) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Args: TakesArgs(0, most),
			RunE: a.Connected(func(ctx context.Context, args []string) error {
				queues, err := operation(ctx, OptionalArg(args))
				if err != nil {
					return err
				}
				return a.Show(queues, func(p *Page) { p.queues(queues) })
			}),
		}
	}
	return Parent("queue", "List, pause and resume queues",
		command("list", "List the queues: default, and one for each type of your own", 0,
			func(ctx context.Context, _ string) ([]runs.Queue, error) { return a.Runs.Queues(ctx, a.Actor) }),
		command("pause [QUEUE]", "Keep a queue's tasks, or all tasks, from starting", 1,
			func(ctx context.Context, name string) ([]runs.Queue, error) {
				return a.Runs.PauseQueue(ctx, a.Actor, name)
			}),
		command("resume [QUEUE]", "End the pause of a queue, or every pause", 1,
			func(ctx context.Context, name string) ([]runs.Queue, error) {
				return a.Runs.ResumeQueue(ctx, a.Actor, name)
			}))
}

func (p *Page) queues(queues []runs.Queue) {
	rows := make([][]any, len(queues))
	for i, queue := range queues {
		status := Status("open")
		if queue.Paused {
			status = "paused"
		}
		rows[i] = []any{queue.Name, status, queue.Waiting, queue.Running, queue.Workers}
	}
	p.Table("QUEUE STATE WAITING RUNNING WORKERS", rows)
}
