package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/work"
)

func (a *app) queue() *cobra.Command {
	command := func(use, short string, most int, operation func(context.Context, string) ([]work.Queue, error)) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Args: takes(0, most),
			RunE: a.connected(func(ctx context.Context, args []string) error {
				queues, err := operation(ctx, optional(args))
				if err != nil {
					return err
				}
				return a.show(queues, func(p *page) { p.queues(queues) })
			}),
		}
	}
	return family("queue", "List, pause and resume queues",
		command("list", "List the queues: default, and one for each type of your own", 0,
			func(ctx context.Context, _ string) ([]work.Queue, error) { return a.Work.Queues(ctx, a.actor) }),
		command("pause [QUEUE]", "Keep a queue's tasks, or all tasks, from starting", 1,
			func(ctx context.Context, name string) ([]work.Queue, error) {
				return a.Work.PauseQueue(ctx, a.actor, name)
			}),
		command("resume [QUEUE]", "End the pause of a queue, or every pause", 1,
			func(ctx context.Context, name string) ([]work.Queue, error) {
				return a.Work.ResumeQueue(ctx, a.actor, name)
			}))
}

func (p *page) queues(queues []work.Queue) {
	rows := make([][]any, len(queues))
	for i, queue := range queues {
		status := state("open")
		if queue.Paused {
			status = "paused"
		}
		rows[i] = []any{queue.Name, status, queue.Waiting, queue.Running, queue.Workers}
	}
	p.table("QUEUE STATE WAITING RUNNING WORKERS", rows)
}
