package tables

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/localfile"
	"github.com/sluice/sluice/internal/core/rejected"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/models"
)

type commands struct {
	*cli.App
	services
	Rejected *rejected.Sources
}

func (a commands) add() {
	a.AddColours(cli.Colours{
		"merging": cli.Cyan, "merged": cli.Green, "unreadable": cli.Red, "retracting": cli.Cyan, "retracted": cli.Faint, "lost": cli.Faint, "replaced": cli.Faint,
	})
	a.Add(cli.ImportGroup, a.sync(), a.importFile(), a.merge(), a.file(), a.sample())
	a.Add(cli.ExplainGroup, a.explain(), a.rejected(), a.retract())
	a.Complete(cli.Completion{Placeholder: "TABLE", Words: recordTypes()})
}

const shortIDLength = 12

func (a commands) sync() *cobra.Command {
	var (
		request         plan.Args
		as, tokenSecret string
	)
	command := &cobra.Command{
		Use: "sync FOLDER|GIT_URL", Short: "Merge a repository's new and changed archives", Args: cli.TakesArgs(1, 1),
		Example: `  sluice sync ./data --as github.com/alpha/data
  SLUICE_SECRET_GITHUB=... sluice sync https://github.com/alpha/data --token-secret GITHUB`,
	}
	flags := command.Flags()
	flags.Var(cli.Flag{Placeholder: "TYPE,...", Parse: func(value string) error {
		for name := range strings.SplitSeq(value, ",") {
			t, err := record.Named(name)
			if err != nil {
				return err
			}
			request.Types = append(request.Types, t.Name)
		}
		return nil
	}, Words: recordTypes()}, "type", "read only these types of archive: "+fault.ListChoices(recordTypes()))
	// These two flags are checked later, because a flag's error repeats its value, which may be the token itself.
	flags.StringVar(&as, "as", "", "whose repository it is, as `HOST/USER/REPO` (default: from the URL; for a folder, localhost/LOGIN/FOLDER)")
	flags.StringVar(&tokenSecret, "token-secret", "", "read the remote's token from SLUICE_SECRET_`NAME`")
	cli.DayFlags(command, "", &request.From, &request.To, &request.Force)
	archiveOptionFlags(command, &request.Options, zone.Archives)
	return a.StartsRun(command, func(ctx context.Context, args []string) (run *models.Run, err error) {
		if flags.Changed("as") {
			if err := request.Origin.UnmarshalText([]byte(as)); err != nil {
				return nil, fault.Usage.New("--as: %w", err)
			}
		}
		if tokenSecret != "" {
			if request.Source.Token, err = secret.Named(tokenSecret); err != nil {
				return nil, fault.Usage.New("--token-secret: %w", err)
			}
			// This is checked before the name is stored or shown, because users easily give the token in place of its name.
			if _, err := a.Settings.Secrets.Value(request.Source.Token); err != nil {
				return nil, fault.Invalid.New("--token-secret NAME reads the token from SLUICE_SECRET_NAME, and that is not set: " +
					"set it here and for every worker")
			}
		}
		request.Source.Location = args[0]
		return a.Plans.Sync(ctx, a.Actor, request)
	})
}

func (a commands) importFile() *cobra.Command {
	var request archive.Import
	command := &cobra.Command{
		Use: "import FILE", Short: "Merge one .zip, .xlsx or .csv file", Args: cli.TakesArgs(1, 1),
		Example: "  sluice import jobs.xlsx --type job --user alice\n  sluice import jobs.csv --encoding gbk --dates dmy\n  sluice import year.xlsx --sheet March",
	}
	command.Flags().Var(recordType(&request.Type), "type", "what the file holds: "+fault.ListChoices(recordTypes())+" (default: by its headers)")
	command.Flags().StringVar(&request.Contributor, "user", a.Actor.Name, "the contributor's `NAME` in the file's URI")
	archiveOptionFlags(command, &request.Options, "the installation's")
	return a.StartsRun(command, func(ctx context.Context, args []string) (*models.Run, error) {
		content, err := localfile.Read(args[0])
		if err != nil {
			return nil, err
		}
		defer content.Close()
		request.Name, request.Content = args[0], content
		return a.Archives.Import(ctx, a.Actor, request)
	})
}

func (a commands) merge() *cobra.Command {
	var changes archive.Changes
	command := &cobra.Command{
		Use: "merge FILE_ID|URI", Short: "Merge a stored file again; the first 8 characters of its id are enough", Args: cli.TakesArgs(1, 1),
		Example: "  sluice merge 3f2a9c1e --dates dmy   # other options stay as when it was last read",
	}
	maxRejected := command.Flags().Int("max-rejected", 0, "allow `N` rejected rows (default: as when it was last read)")
	readOptionFlags(command, &changes.ReadOptions)
	return a.StartsRun(command, func(ctx context.Context, args []string) (*models.Run, error) {
		if command.Flags().Changed("max-rejected") {
			changes.MaxRejected = maxRejected
		}
		return a.Archives.Merge(ctx, a.Actor, args[0], &changes)
	})
}

func (a commands) file() *cobra.Command {
	var filter archive.Filter
	command := &cobra.Command{
		Use: "list [URI_PREFIX]", Short: "List the files that have been read, with their books", Args: cli.TakesArgs(0, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			filter.Prefix = cli.OptionalArg(args)
			read := func() ([]archive.Archive, error) { return a.Archives.List(ctx, a.Actor, filter) }
			return cli.ShowList(a.App, "files", &filter.Request, read, func(p *cli.Page, files []archive.Archive) {
				rows := make([][]any, len(files))
				for i, f := range files {
					rows[i] = []any{f.FileID[:shortIDLength], f.URI, cli.Status(f.State), f.Read, f.Duplicate, f.Rejected, cmp.Or(f.Error, f.Warning)}
				}
				p.Table("ID URI STATE READ DUPLICATE REJECTED PROBLEM", rows)
			})
		}),
	}
	command.Flags().Var(recordType(&filter.Type), "type", "only those of this type: "+fault.ListChoices(recordTypes()))
	command.Flags().Var(cli.ChoiceFlag("STATE", &filter.State, archive.States()), "state", "only those that are "+fault.ListChoices(archive.States()))
	a.LimitFlag(command, &filter.Limit)
	return cli.Parent("file", "Look at the stored files", command)
}

const maxSampleDays, maxSampleJobs = 366, 20_000

func (a commands) sample() *cobra.Command {
	shape := sample.Shape{Seed: 1}
	command := &cobra.Command{
		Use: "sample FOLDER", Short: "Write a repository of made-up archives to try Sluice on", Args: cli.TakesArgs(1, 1),
		RunE: a.Standalone(func(_ context.Context, args []string) error {
			if shape.Days < 1 || shape.Days > maxSampleDays || shape.Jobs < 1 || shape.Jobs > maxSampleJobs {
				return fault.Usage.New("--days must be from 1 to %d, and --jobs from 1 to %d", maxSampleDays, maxSampleJobs)
			}
			if entries, _ := os.ReadDir(args[0]); len(entries) > 0 { // the write reports a folder that cannot be read
				return fault.Conflict.New("%s is not empty: name a new folder", args[0])
			}
			year, month, day := time.Now().Date()
			shape.First = time.Date(year, month, day-shape.Days, 0, 0, 0, 0, time.UTC)
			repository, err := sample.Generate(shape)
			if err == nil {
				err = repository.Write(args[0])
			}
			if err != nil {
				return err
			}
			return a.Show(struct {
				Folder   string `json:"folder"`
				Archives int    `json:"archives"`
			}{args[0], len(repository)}, func(p *cli.Page) { p.Line("Wrote", len(repository), "archives to", args[0]) })
		}),
	}
	command.Flags().IntVar(&shape.Days, "days", 14, "write `N` days, up to yesterday")
	command.Flags().IntVar(&shape.Jobs, "jobs", 500, "write `N` jobs for each day")
	return command
}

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
	mark.Words = cli.Strings([]cells.DecimalMark{cells.Point, cells.Comma})
	command.Flags().Var(mark, "decimal", `the decimal mark, "." or ",", of columns whose values do not show it`)
}
