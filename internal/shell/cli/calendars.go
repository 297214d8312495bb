package cli

import (
	"context"
	"math"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/scheduler/calendar"
	"github.com/sluice/sluice/scheduler/schedule"
)

func (a scheduleCommands) calendar() *cobra.Command {
	var options cells.ReadOptions
	command := &cobra.Command{
		Use: "import CALENDAR FILE...", Short: "Add holiday-cn's yearly JSON, or a sheet of dates, to a calendar, which need not exist", Args: TakesArgs(2, math.MaxInt),
		Example: "  sluice calendar import cn 2026.json 2027.json",
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			name, err := resource.NameOf(schedule.CalendarKind, args[0])
			if err != nil {
				return err
			}
			files := make([]calendar.File, len(args)-1)
			for i, path := range args[1:] {
				file, err := a.readResource(path)
				if err != nil {
					return err
				}
				files[i] = calendar.File{Name: file.Name, Content: file.Content, ReadOptions: options}
			}
			imported, err := a.Calendars.Import(ctx, a.Actor, name, files...)
			if err != nil {
				return err
			}
			defer a.warn(imported.Resource, imported.Warnings)
			return a.Show(imported, func(p *Page) {
				p.Line(imported.Resource, Status(imported.Change))
				p.Field("read", english.Plural(imported.DaysOff, "day off", "days off")+", "+english.Plural(imported.WorkingDays, "working day", ""))
				p.Field("years", JoinWords(imported.Years))
			})
		}),
	}
	SheetFlags(command, &options)
	return Parent("calendar", "Fill calendars of working days", command)
}
