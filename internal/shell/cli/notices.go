package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
)

func (a noticeCommands) channel() *cobra.Command {
	test := &cobra.Command{Use: "test CHANNEL", Short: "Send a test notice on a channel, and show what came of it", Args: TakesArgs(1, 1)}
	return Parent("channel", "Try out channels", a.StartsRun(test, func(ctx context.Context, args []string) (*models.Run, error) {
		name, err := resource.NameOf(channel.KindName, args[0])
		if err != nil {
			return nil, err
		}
		return a.Notices.Test(ctx, a.Actor, name)
	}))
}

func (a noticeCommands) inbox() *cobra.Command {
	var filter notice.Filter
	command := &cobra.Command{
		Use: "inbox", Short: "List the notices in the console's inbox, the newest first", Args: TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			read := func() ([]models.Notice, error) { return a.Notices.Inbox(ctx, a.Actor, filter) }
			return ShowList(a.App, "notices", &filter.Request, read, func(p *Page, notices []models.Notice) {
				for _, n := range notices {
					p.Line(n.Created, n.Title)
					p.Text("    ", n.Detail)
				}
			})
		}),
	}
	command.Flags().BoolVar(&filter.Unread, "unread", false, "only those that nobody has marked as read")
	a.LimitFlag(command, &filter.Limit)
	return command
}

type noticeCommands struct {
	*App
	Notices *notice.Service
}

// NoticeCommands adds the commands for channels and the inbox.
func NoticeCommands(app *App, notices *notice.Service) {
	a := noticeCommands{app, notices}
	a.Add(WatchGroup, a.inbox(), a.channel())
}
