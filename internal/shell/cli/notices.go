package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
)

func (a *app) channel() *cobra.Command {
	test := &cobra.Command{Use: "test CHANNEL", Short: "Send a test notice on a channel, and show what came of it", Args: takes(1, 1)}
	return family("channel", "Try out channels", a.starts(test, func(ctx context.Context, args []string) (*models.Run, error) {
		name, err := resource.NameOf(channel.KindName, args[0])
		if err != nil {
			return nil, err
		}
		return a.Notices.Test(ctx, a.actor, name)
	}))
}

func (a *app) inbox() *cobra.Command {
	var filter notice.Filter
	command := &cobra.Command{
		Use: "inbox", Short: "List the notices in the console's inbox, the newest first", Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, _ []string) error {
			read := func() ([]models.Notice, error) { return a.Notices.Inbox(ctx, a.actor, filter) }
			return showList(a, "notices", &filter.Request, read, func(p *page, notices []models.Notice) {
				for _, n := range notices {
					p.say(n.Created, n.Title)
					p.text("    ", n.Detail)
				}
			})
		}),
	}
	command.Flags().BoolVar(&filter.Unread, "unread", false, "only those that nobody has marked as read")
	a.limitFlag(command, &filter.Limit)
	return command
}
