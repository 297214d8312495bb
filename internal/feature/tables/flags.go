package tables

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/shell/cli"
)

func recordTypes() (names []string) {
	for _, t := range record.Types() {
		names = append(names, t.Name)
	}
	return names
}

func recordType(into **record.Type) cli.Flag {
	return cli.Flag{Placeholder: "TYPE", Parse: func(value string) (err error) {
		*into, err = record.Named(value)
		return err
	}, Words: recordTypes()}
}

func archiveOptionFlags(command *cobra.Command, options *archive.Options, defaultZone string) {
	*options = archive.DefaultOptions()
	flags := command.Flags()
	flags.Var(cli.TextFlag("ZONE", &options.Timezone), "timezone", "the zone of dates that name none (default "+defaultZone+")")
	readOptionFlags(command, &options.ReadOptions)
	flags.IntVar(&options.PageSize, "page-size", options.PageSize, "merge `N` rows in each task")
	flags.IntVar(&options.MaxRejected, "max-rejected", options.MaxRejected, "merge nothing of a file with more than `N` rejected rows")
}

// readOptionFlags adds the flags for what a file does not say about itself, such as its encoding.
func readOptionFlags(command *cobra.Command, options *cells.ReadOptions) {
	cli.SheetFlags(command, options)
	mark := cli.TextFlag("MARK", &options.Decimal)
	mark.Words = cli.Texts([]cells.DecimalMark{cells.Point, cells.Comma})
	command.Flags().Var(mark, "decimal", `the decimal mark, "." or ",", of columns whose values do not show it`)
}
