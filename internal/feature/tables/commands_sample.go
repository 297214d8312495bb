package tables

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/cli"
)

const maxSampleDays, maxSampleJobs = 366, 20_000

func (a commands) sample() *cobra.Command {
	shape := sample.Shape{Seed: 1}
	command := &cobra.Command{
		Use: "sample FOLDER", Short: "Write a repository of made-up archives to try Sluice on", Args: cli.TakesArgs(1, 1),
		RunE: a.Plain(func(_ context.Context, args []string) error {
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
			}{args[0], len(repository)}, func(p *cli.Page) { p.Say("Wrote", len(repository), "archives to", args[0]) })
		}),
	}
	command.Flags().IntVar(&shape.Days, "days", 14, "write `N` days, up to yesterday")
	command.Flags().IntVar(&shape.Jobs, "jobs", 500, "write `N` jobs for each day")
	return command
}
