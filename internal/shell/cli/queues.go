package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/runs"
)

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
