package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/work"
)

func (a *App) queue() *cobra.Command {
	command := func(use, short string, most int, operation func(context.Context, string) ([]work.Queue, error)) *cobra.Command {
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
	return Family("queue", "List, pause and resume queues",
		command("list", "List the queues: default, and one for each type of your own", 0,
			func(ctx context.Context, _ string) ([]work.Queue, error) { return a.Work.Queues(ctx, a.Actor) }),
		command("pause [QUEUE]", "Keep a queue's tasks, or all tasks, from starting", 1,
			func(ctx context.Context, name string) ([]work.Queue, error) {
				return a.Work.PauseQueue(ctx, a.Actor, name)
			}),
		command("resume [QUEUE]", "End the pause of a queue, or every pause", 1,
			func(ctx context.Context, name string) ([]work.Queue, error) {
				return a.Work.ResumeQueue(ctx, a.Actor, name)
			}))
}

func (p *Page) queues(queues []work.Queue) {
	rows := make([][]any, len(queues))
	for i, queue := range queues {
		status := State("open")
		if queue.Paused {
			status = "paused"
		}
		rows[i] = []any{queue.Name, status, queue.Waiting, queue.Running, queue.Workers}
	}
	p.Table("QUEUE STATE WAITING RUNNING WORKERS", rows)
}
